// One party's side of a quartet's job. docs/security.md has the design and its argument.
//
// Every step runs twice. In run A the dealers deal and the evaluators evaluate, as in a trio. In
// run B the pairs exchange roles, and only confirm A's results. So each party deals in one run and
// evaluates in the other, and all four follow the same lines.
#pragma once

#include <memory>

#include "mpc/channel/gmac.h"
#include "mpc/channel/group_keys.h"
#include "mpc/masked/party.h"

namespace tercet::mpc::checked {

// Part of a masked share. A secret is minus the sum of four words, of which each pair knows two.
struct Slice {
  Slice(Share& share, size_t begin, size_t count)
      : a(share.first.subspan(begin, count)),
        b(share.second.subspan(begin, count)),
        c(share.third.subspan(begin, count)) {}
  Slice(std::span<Word> first, std::span<Word> second, std::span<Word> third)
      : a(first), b(second), c(third) {}

  size_t size() const { return a.size(); }

  std::span<Word> a, b;  // This pair's. Minus their sum is the pair's half of the secret.
  std::span<Word> c;     // One of the other pair's. The partner has the other.
};

// Parties 0 and 1 are their pairs' first.
constexpr bool IsFirst(PartyId party) { return party == kDealer || party == kFirstEvaluator; }

class RunLink;

// Not thread-safe. The first failure is kept in status(), and nothing is sent after it.
class Party {
 public:
  static absl::StatusOr<Party> Create(PartyId id, const GroupKeys& keys, Link& link);
  Party(Party&&) noexcept;
  ~Party();

  PartyId id() const { return id_; }
  bool is_evaluator() const { return IsEvaluator(id_); }
  // All ones at a pair's first party, which alone adds what both know to its share.
  Word first_only() const { return IsFirst(id_) ? ~Word{0} : 0; }
  const absl::Status& status() const;
  PerParty<int64_t> bytes_sent_to() const;

  // For a trio's code that only deals: this party as it deals, and as it evaluates.
  mpc::Party& dealing() { return dealing_; }
  mpc::Party& evaluating() { return evaluating_; }

  // Both pairs deal what they know, in `words`, and get their shares of the other's in its place.
  void Deal(std::span<Word> words, Additive ring);
  // The same with the values in `b`, where the two shares that were given are kept too.
  void Deal(const Slice& slice, Additive ring);
  void Deal(const Slice& slice, Bitwise rows);
  // Only the evaluators deal: they fill `a` and `b`, and the dealers `c`.
  void DealInMirror(const Slice& slice, Additive ring);

  // Makes a masked value of shares in `c`, in a round that BeginRemask opens and EndRemask closes.
  // THE RULE: the evaluators' shares and the dealers' add up to the same value, for all inputs and
  // masks. The evaluators swap theirs, and the dealers log what would show any change to that.
  template <typename Joining>
  void BeginRemask(const Slice& slice, Joining joining);
  void EndRemask(const Slice& slice, Additive ring);
  void EndRemask(const Slice& slice, Bitwise rows);

  // The next words of a stream that only this pair holds.
  void DrawDither(std::span<Word> out, Additive ring);

  // Sends what the other evaluator waits for.
  void FlushSwaps() { evaluating_.Flush(); }
  // Sends what was dealt, which nobody but its receiver waits for.
  void FlushDeals() { dealing_.Flush(); }

  // After the last step, and before anything is released or stored. FailedCheck if this party
  // finds a difference; it must then close its links and send nothing more.
  absl::Status Verify();

  // This party's piece of an output. Partners' pieces are equal, and the pairs' add up to it.
  // Empty unless Verify has passed.
  std::string Release(const Share& x, int bits);

 private:
  struct Streams {
    Prg dither, outputs;
  };

  Party(PartyId id, Link& link, std::unique_ptr<RunLink> run_link, mpc::Party dealing,
        mpc::Party evaluating, Streams streams, std::optional<Gmac> swaps);

  absl::Status CompareLogs();

  PartyId id_;
  Link* link_;
  std::unique_ptr<RunLink> run_link_;
  mpc::Party dealing_, evaluating_;
  Streams streams_;
  std::optional<Gmac> swaps_;  // At the dealers.
  bool passed_ = false;
};

template <typename Joining>
void Party::BeginRemask(const Slice& slice, Joining joining) {
  if (!is_evaluator()) return dealing_.Remask(slice.a, slice.b, joining);
  std::ranges::copy(slice.c, slice.a.begin());
  evaluating_.Remask(slice.a, slice.c, joining);
}

}  // namespace tercet::mpc::checked
