#include "mpc/masked/party.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "mpc/base/simd.h"
#include "mpc/base/status_macros.h"
#include "mpc/ring/bit_packing.h"
#include "mpc/ring/bit_planes.h"
#include "mpc/ring/slice_packing.h"

namespace tercet::mpc {
namespace {

// Above this, unpacking costs more than the bits that it saves drawing.
constexpr int kMostPackedDrawBits = 56;

// Calls move(bytes, size) for each run of live bytes in the rows.
template <typename W, typename Move>
void ForEachRun(std::span<W> words, Bitwise rows, const Move& move) {
  if (rows.row_bits % 64 == 0) return move(words.data(), words.size_bytes());
  const size_t row_words = rows.row_bits / 64 + 1;
  for (size_t i = 0; i < words.size(); i += row_words)
    move(&words[i], PackedBytes(rows.row_bits, 1));
}

}  // namespace

absl::Status DrawLive(Prg& stream, std::span<Word> out, Additive ring) {
  absl::Status status;
  ForEachSlice(out.size(), [&](size_t begin, size_t count) {
    if (count < kSlice || ring.bits > kMostPackedDrawBits)
      return status.Update(stream.Fill(out.subspan(begin, count)));
    SliceBuffer packed;
    status.Update(stream.Fill(packed.first(ring.bits * kSlice / 64)));
    UnpackSlice(reinterpret_cast<char*>(packed.data()), ring.bits, out.subspan(begin, count));
  });
  return status;
}

absl::StatusOr<Party> Party::Create(PartyId id, const PairKeys& keys, Link& link) {
  if (!IsParty(id, kTrio)) return absl::InvalidArgumentError("parties are numbered 0 to 2");
  Party party(id, link);
  for (PartyId other = 0; other < kTrio; ++other) {
    if (other == id) continue;
    if (!keys[other]) return absl::InvalidArgumentError(absl::StrCat("no key for party ", other));
    ASSIGN_OR_RETURN(party.streams_[other], Prg::Create(*keys[other]));
  }
  return party;
}

void Party::Draw(PartyId other, std::span<Word> out) { status_.Update(streams_[other]->Fill(out)); }

void Party::Draw(PartyId other, std::span<Word> out, Additive ring) {
  status_.Update(DrawLive(*streams_[other], out, ring));
}

void Party::Deal(std::span<Word> words, Additive ring) {
  if (id_ == kFirstEvaluator) return Draw(kDealer, words, ring);
  if (id_ == kSecondEvaluator) return Read(kDealer, words, ring);
  ForEachSlice(words.size(), [&](size_t begin, size_t count) {
    SliceBuffer buffer;
    const std::span message = buffer.first(count);
    Draw(kFirstEvaluator, message, ring);
    ForEachLane(count, [=](size_t i) { message[i] = words[begin + i] - message[i]; });
    Write(message, ring);
  });
}

void Party::Deal(std::span<Word> words, Bitwise rows) {
  if (id_ == kFirstEvaluator) return Draw(kDealer, words);
  if (id_ == kSecondEvaluator) return Read(kDealer, words, rows);
  ForEachSlice(words.size(), [&](size_t begin, size_t count) {
    SliceBuffer pad;
    Draw(kFirstEvaluator, pad.first(count));
    XorInto(words.subspan(begin, count), pad.data());
  });
  Write(words, rows);
}

void Party::DealKeepingPad(std::span<Word> words, std::span<Word> pad, Additive ring) {
  if (!is_dealer()) return Deal(words, ring);
  Draw(kFirstEvaluator, pad, ring);
  // Reduced, so that the dealer keeps the very words that party 2 gets.
  const Word live = LowMask(ring.bits);
  ForEachLane(words.size(), [=](size_t i) { words[i] = (words[i] - pad[i]) & live; });
  Write(words, ring);
}

void Party::DealKeepingPad(std::span<Word> words, std::span<Word> pad, Bitwise rows) {
  if (!is_dealer()) return Deal(words, rows);
  Draw(kFirstEvaluator, pad);
  XorInto(words, pad.data());
  Write(words, rows);
}

void Party::Hand(PartyId sender, std::span<Word> words, std::span<Word> pad, Additive ring) {
  if (is_dealer()) return Draw(sender, pad, ring);
  if (id_ != sender) return;
  Draw(kDealer, pad, ring);
  // Reduced, so that both evaluators end up with the very same words.
  const Word live = LowMask(ring.bits);
  ForEachLane(words.size(), [=](size_t i) { words[i] = (words[i] + pad[i]) & live; });
  Write(words, ring);
}

void Party::Hand(PartyId sender, std::span<Word> words, std::span<Word> pad, Bitwise rows) {
  if (is_dealer()) return Draw(sender, pad);
  if (id_ != sender) return;
  Draw(kDealer, pad);
  HandUnder(pad, words, rows);
}

void Party::HandUnder(std::span<const Word> pad, std::span<Word> words, Bitwise rows) {
  XorInto(words, pad.data());
  Write(words, rows);
}

template <typename Joining>
void Party::RemaskIn(std::span<Word> first, std::span<Word> second, Joining joining) {
  Hand(kFirstEvaluator, first, is_dealer() ? first : second, joining);
  Hand(kSecondEvaluator, first, second, joining);
}

void Party::Remask(std::span<Word> first, std::span<Word> second, Additive ring) {
  RemaskIn(first, second, ring);
}

void Party::Remask(std::span<Word> first, std::span<Word> second, Bitwise rows) {
  RemaskIn(first, second, rows);
}

std::string Party::Release(const Share& x, int bits) {
  std::string piece(PackedBytes(x.size(), bits), '\0');
  ForEachSlice(x.size(), [&](size_t begin, size_t count) {
    Word words[kSlice];
    Draw(OtherEvaluator(id_), {words, count});
    for (size_t i = 0; i < count; ++i) {
      words[i] = (id_ == kFirstEvaluator ? x.first[begin + i] + words[i] : -words[i]) -
                 x.second[begin + i];
    }
    Pack({words, count}, bits, &piece[PackedBytes(begin, bits)]);
  });
  return status_.ok() ? piece : std::string();
}

// Always to both, or a dealer that waits for one to read could hold what the other needs first.
void Party::Flush() {
  for (const PartyId to : kEvaluators) {
    std::string& outbox = outboxes_[to];
    if (!outbox.empty() && status_.ok()) status_ = link_->Send(to, std::move(outbox));
    outbox.clear();
  }
}

absl::Status Party::Finish() {
  Flush();
  RETURN_IF_ERROR(status_);
  for (PartyId from = 0; from < kTrio; ++from) {
    if (inboxes_[from].read != inboxes_[from].frame.size()) {
      return absl::InternalError(absl::StrCat("party ", from, " sent more than the job needs"));
    }
  }
  return absl::OkStatus();
}

void Party::Write(PartyId to, std::span<const Word> words, Additive ring) {
  ForEachSlice(words.size(), [&](size_t begin, size_t count) {
    alignas(64) char packed[kSlice * sizeof(Word)];
    PackSlice(words.subspan(begin, count), ring.bits, packed);
    WriteBytes(to, packed, PackedBytes(count, ring.bits));
  });
}

void Party::Read(PartyId from, std::span<Word> words, Additive ring) {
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
    UnpackSlice(packed, ring.bits, words.subspan(begin, count));
  });
}

// A quartet's partners compare these bytes, so none may hold what merely lay in memory.
void Party::Write(std::span<Word> words, Bitwise rows) {
  rows.ClearSpareBits(words);
  ForEachRun(words, rows, [&](const Word* run, size_t size) {
    WriteBytes(receiver(), reinterpret_cast<const char*>(run), size);
  });
}

void Party::Read(PartyId from, std::span<Word> words, Bitwise rows) {
  ForEachRun(words, rows, [&](Word* run, size_t size) {
    if (size % sizeof(Word) != 0) run[size / sizeof(Word)] = 0;
    ReadBytes(from, reinterpret_cast<char*>(run), size);
  });
  rows.ClearSpareBits(words);
}

void Party::WriteBytes(PartyId to, const char* bytes, size_t size) {
  std::string& outbox = outboxes_[to];
  bytes_sent_to_[to] += static_cast<int64_t>(size);
  while (size > 0) {
    const size_t taken = std::min(size, kMaxFrameBytes - outbox.size());
    // A message that is more than small will most likely fill its frame.
    if (outbox.size() + taken > 4096) outbox.reserve(kMaxFrameBytes);
    outbox.append(bytes, taken);
    bytes += taken;
    size -= taken;
    if (outbox.size() == kMaxFrameBytes) Flush();
  }
}

void Party::ReadBytes(PartyId from, char* bytes, size_t size) {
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
