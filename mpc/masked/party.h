#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>

#include "mpc/channel/link.h"
#include "mpc/channel/prg.h"
#include "mpc/masked/share.h"

namespace tercet::mpc {

// How two words are joined into a secret: added in a ring, or 64 single bits at once by XOR.
// A protocol names it for each message, with how many of the bits are live.
struct Additive {
  int bits;
};
struct Bitwise {
  // The words are rows of ceil(row_bits / 64) words, of which only the first row_bits count.
  size_t row_bits;

  void ClearSpareBits(std::span<Word> words) const {
    const size_t row_words = row_bits / 64 + 1;
    for (size_t last = row_words - 1; row_bits % 64 != 0 && last < words.size(); last += row_words)
      words[last] &= LowMask(static_cast<int>(row_bits % 64));
  }
};

// Takes from the stream only what makes the ring's bits random.
absl::Status DrawLive(Prg& stream, std::span<Word> out, Additive ring);

// One party's side of one job: its random streams and its traffic. Deal, Hand and Remask each draw
// a fresh pad that their receiver does not hold, and only HandUnder and Publish send in any other
// way. All three parties make the same calls in the same order. Not thread-safe.
//
// The first failure is kept in status(). After it nothing is sent, and results are meaningless.
class Party {
 public:
  static absl::StatusOr<Party> Create(PartyId id, const PairKeys& keys, Link& link);

  PartyId id() const { return id_; }
  bool is_dealer() const { return id_ == kDealer; }
  const absl::Status& status() const { return status_; }
  const PerParty<int64_t>& bytes_sent_to() const { return bytes_sent_to_; }

  // The next words of the stream that this party holds together with `other`.
  void Draw(PartyId other, std::span<Word> out);
  void Draw(PartyId other, std::span<Word> out, Additive ring);

  // Shares values that the dealer knows, in one message to party 2. The dealer passes them in, and
  // each evaluator gets its share back.
  void Deal(std::span<Word> words, Additive ring);
  void Deal(std::span<Word> words, Bitwise rows);
  void Deal(std::span<Wide> words, Additive ring);
  // The same, but the dealer gets party 2's share back in `words`, and party 1's in `pad`.
  void DealKeepingPad(std::span<Word> words, std::span<Word> pad, Additive ring);
  void DealKeepingPad(std::span<Word> words, std::span<Word> pad, Bitwise rows);

  // The dealer sends its words to both evaluators as they are. The caller must show that they look
  // random to each.
  void Publish(std::span<Wide> words, Additive ring);

  // One evaluator adds a pad to its `words`, and sends them to the other. It and the dealer get the
  // pad, and the other evaluator does nothing yet.
  void Hand(PartyId sender, std::span<Word> words, std::span<Word> pad, Additive ring);
  void Hand(PartyId sender, std::span<Word> words, std::span<Word> pad, Bitwise rows);
  // For the sender only, with a pad that it drew earlier. The caller must show that all which the
  // receiver has seen is independent of that pad.
  void HandUnder(std::span<const Word> pad, std::span<Word> words, Bitwise rows);

  // Both hand over their shares, passed in `first`, which begins to make a masked value. Each party
  // gets its masked components back, except that m lacks the other evaluator's part.
  void Remask(std::span<Word> first, std::span<Word> second, Additive ring);
  void Remask(std::span<Word> first, std::span<Word> second, Bitwise rows);
  void Remask(std::span<Wide> first, std::span<Wide> second, Additive ring);
  // For an evaluator, after Flush: what the other has handed over.
  void ReceivePart(std::span<Word> out, Additive ring) { Read(OtherEvaluator(id_), out, ring); }
  void ReceivePart(std::span<Word> out, Bitwise rows) { Read(OtherEvaluator(id_), out, rows); }
  void ReceivePart(std::span<Wide> out, Additive ring) { Read(OtherEvaluator(id_), out, ring); }

  // Keeps a protocol's own failure, as of OpenSSL.
  void Fail(const absl::Status& status) { status_.Update(status); }

  // Sends what is buffered. An evaluator must do so before it waits for the other.
  void Flush();

  // Flushes, and fails if a peer has sent more than was read.
  absl::Status Finish();

  // An evaluator's piece of an output, padded so that the client learns only the sum of the two.
  std::string Release(const Share& x, int bits);

 private:
  struct Inbox {
    std::string frame;
    size_t read = 0;
  };

  Party(PartyId id, Link& link) : id_(id), link_(&link) {}

  // Whom a party sends all but what is published.
  PartyId receiver() const { return id_ == kDealer ? kSecondEvaluator : OtherEvaluator(id_); }

  template <typename Joining>
  void RemaskIn(std::span<Word> first, std::span<Word> second, Joining joining);

  void DrawWide(PartyId other, std::span<Wide> out);
  void Write(PartyId to, std::span<const Wide> words, Additive ring);
  void Read(PartyId from, std::span<Wide> words, Additive ring);
  void Write(std::span<const Word> words, Additive ring) { Write(receiver(), words, ring); }
  void Write(PartyId to, std::span<const Word> words, Additive ring);
  void Write(std::span<Word> words, Bitwise rows);
  void Read(PartyId from, std::span<Word> words, Additive ring);
  void Read(PartyId from, std::span<Word> words, Bitwise rows);
  void WriteBytes(PartyId to, const char* bytes, size_t size);
  void ReadBytes(PartyId from, char* bytes, size_t size);

  PartyId id_;
  Link* link_;
  absl::Status status_;
  PerParty<std::optional<Prg>> streams_;
  PerParty<std::string> outboxes_;
  PerParty<Inbox> inboxes_;
  PerParty<int64_t> bytes_sent_to_{};
};

}  // namespace tercet::mpc
