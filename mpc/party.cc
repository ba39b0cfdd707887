#include "mpc/party.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "mpc/bit_packing.h"
#include "mpc/status_macros.h"

namespace tercet::mpc {
namespace {

// Calls move(bytes, size) for each run of live bytes in the rows.
template <typename W, typename Move>
void ForEachRun(std::span<W> words, Bitwise rows, const Move& move) {
  if (rows.row_bits % 64 == 0) return move(words.data(), words.size_bytes());
  const size_t row_words = rows.row_bits / 64 + 1;
  for (size_t i = 0; i < words.size(); i += row_words)
    move(&words[i], PackedBytes(rows.row_bits, 1));
}

}  // namespace

absl::StatusOr<Party> Party::Create(int id, const PairKeys& keys, Link& link) {
  if (id < 0 || id >= kParties) return absl::InvalidArgumentError("parties are numbered 0 to 2");
  Party party(id, link);
  for (int other = 0; other < kParties; ++other) {
    if (other == id) continue;
    if (!keys[other]) return absl::InvalidArgumentError(absl::StrCat("no key for party ", other));
    ASSIGN_OR_RETURN(party.streams_[other], Prg::Create(*keys[other]));
  }
  return party;
}

void Party::Draw(int other, std::span<Word> out) { status_.Update(streams_[other]->Fill(out)); }

void Party::Deal(std::span<Word> words, Additive ring) {
  if (id_ == 1) return Draw(kDealer, words);
  if (id_ == 2) return Read(kDealer, words, ring);
  ForEachSlice(words.size(), [&](size_t begin, size_t count) {
    Word message[kSlice];
    Draw(1, {message, count});
    for (size_t i = 0; i < count; ++i) message[i] = words[begin + i] - message[i];
    Write({message, count}, ring);
  });
}

void Party::Deal(std::span<Word> words, Bitwise rows) {
  Words pad(is_dealer() ? words.size() : 0);
  DealKeepingPad(words, pad, rows);
}

void Party::DealKeepingPad(std::span<Word> words, std::span<Word> pad, Bitwise rows) {
  if (id_ == 1) return Draw(kDealer, words);
  if (id_ == 2) return Read(kDealer, words, rows);
  Draw(1, pad);
  for (size_t i = 0; i < words.size(); ++i) words[i] ^= pad[i];
  Write(words, rows);
}

void Party::Remask(std::span<Word> first, std::span<Word> second, Additive ring) {
  if (is_dealer()) {
    Draw(1, first);
    return Draw(2, second);
  }
  Draw(kDealer, second);
  // Reduced, so that both evaluators end up with the very same m.
  const Word live = LowMask(ring.bits);
  for (size_t i = 0; i < first.size(); ++i) first[i] = (first[i] + second[i]) & live;
  Write(first, ring);
}

void Party::Remask(std::span<Word> first, std::span<Word> second, Bitwise rows) {
  if (is_dealer()) {
    Draw(1, first);
    return Draw(2, second);
  }
  Draw(kDealer, second);
  for (size_t i = 0; i < first.size(); ++i) first[i] ^= second[i];
  Write(first, rows);
}

std::string Party::Release(const Share& x, int bits) {
  std::string piece(PackedBytes(x.size(), bits), '\0');
  ForEachSlice(x.size(), [&](size_t begin, size_t count) {
    Word words[kSlice];
    Draw(3 - id_, {words, count});
    for (size_t i = 0; i < count; ++i) {
      words[i] = (id_ == 1 ? x.first[begin + i] + words[i] : -words[i]) - x.second[begin + i];
    }
    Pack({words, count}, bits, &piece[PackedBytes(begin, bits)]);
  });
  return status_.ok() ? piece : std::string();
}

void Party::Flush() {
  if (!outbox_.empty() && status_.ok()) status_ = link_->Send(receiver(), std::move(outbox_));
  outbox_.clear();
}

absl::Status Party::Finish() {
  Flush();
  RETURN_IF_ERROR(status_);
  for (int from = 0; from < kParties; ++from) {
    if (inboxes_[from].read != inboxes_[from].frame.size()) {
      return absl::InternalError(absl::StrCat("party ", from, " sent more than the job needs"));
    }
  }
  return absl::OkStatus();
}

void Party::Write(std::span<const Word> words, Additive ring) {
  ForEachSlice(words.size(), [&](size_t begin, size_t count) {
    char packed[kSlice * sizeof(Word)];
    Pack(words.subspan(begin, count), ring.bits, packed);
    WriteBytes(packed, PackedBytes(count, ring.bits));
  });
}

void Party::Read(int from, std::span<Word> words, Additive ring) {
  ForEachSlice(words.size(), [&](size_t begin, size_t count) {
    const size_t size = PackedBytes(count, ring.bits);
    Inbox& inbox = inboxes_[from];
    char straddling[kSlice * sizeof(Word)];
    const char* packed = straddling;
    if (inbox.frame.size() - inbox.read >= size) {
      packed = &inbox.frame[inbox.read];
      inbox.read += size;
    } else {
      ReadBytes(from, straddling, size);
    }
    Unpack(packed, ring.bits, words.subspan(begin, count));
  });
}

void Party::Write(std::span<const Word> words, Bitwise rows) {
  ForEachRun(words, rows, [&](const Word* run, size_t size) {
    WriteBytes(reinterpret_cast<const char*>(run), size);
  });
}

void Party::Read(int from, std::span<Word> words, Bitwise rows) {
  ForEachRun(words, rows, [&](Word* run, size_t size) {
    if (size % sizeof(Word) != 0) run[size / sizeof(Word)] = 0;
    ReadBytes(from, reinterpret_cast<char*>(run), size);
  });
}

void Party::WriteBytes(const char* bytes, size_t size) {
  bytes_sent_to_[receiver()] += static_cast<int64_t>(size);
  while (size > 0) {
    const size_t taken = std::min(size, kMaxFrameBytes - outbox_.size());
    // A message that is more than small will most likely fill its frame.
    if (outbox_.size() + taken > 4096) outbox_.reserve(kMaxFrameBytes);
    outbox_.append(bytes, taken);
    bytes += taken;
    size -= taken;
    if (outbox_.size() == kMaxFrameBytes) Flush();
  }
}

void Party::ReadBytes(int from, char* bytes, size_t size) {
  Inbox& inbox = inboxes_[from];
  while (size > 0) {
    if (inbox.read == inbox.frame.size()) {
      absl::StatusOr<std::string> frame = status_.ok() ? link_->Receive(from) : status_;
      if (!frame.ok()) {
        status_ = frame.status();
        std::memset(bytes, 0, size);
        return;
      }
      inbox = {*std::move(frame), 0};
    }
    const size_t taken = inbox.frame.copy(bytes, size, inbox.read);
    inbox.read += taken;
    bytes += taken;
    size -= taken;
  }
}

}  // namespace tercet::mpc
