// What a quartet's protocols share: costs, and work on the pairs' halves of a secret.
#pragma once

#include "mpc/base/simd.h"
#include "mpc/checked/party.h"
#include "mpc/checked/protocol.h"
#include "mpc/ring/bit_packing.h"
#include "mpc/ring/bit_planes.h"

namespace tercet::mpc::checked {

// Adds up what a protocol sends for `size` elements.
class Tally {
 public:
  explicit Tally(size_t size) : size_(size) {}

  Tally& Deal(int bits, int times = 1) {
    cost_.dealt_bytes += times * Bytes(bits);
    return DealInMirror(bits, times);
  }
  Tally& DealInMirror(int bits, int times = 1) {
    cost_.mirrored_bytes += times * Bytes(bits);
    return *this;
  }
  Tally& Remask(int bits) {
    ++cost_.rounds;
    cost_.swapped_bytes += Bytes(bits);
    return DealInMirror(bits);
  }
  Tally& Hold(size_t words) {
    cost_.scratch_bytes += static_cast<int64_t>(words * sizeof(Word));
    return *this;
  }
  // What a trio's code sends, when it runs twice.
  Tally& Twice(const ProtocolCost& trio) {
    cost_.AddTraffic(trio);
    cost_.mirrored_bytes += trio.dealt_bytes + trio.swapped_bytes;
    cost_.work += trio.work;
    cost_.rounds += trio.rounds;
    return *this;
  }
  const ProtocolCost& cost() const { return cost_; }

 private:
  int64_t Bytes(int bits) const { return static_cast<int64_t>(PackedBytes(size_, bits)); }

  size_t size_;
  ProtocolCost cost_{.rounds = 0};
};

// Room for a slice of a masked share, on the stack.
struct SliceRoom {
  Slice first(size_t count) { return {a.first(count), b.first(count), c.first(count)}; }

  SliceBuffer a, b, c;
};

// The halves of a sum, in two steps around one round. The dealing words stay out of the remask,
// since each is known to one pair already.
inline void BeginHalving(Party& party, const Share& sum, size_t begin, const Slice& work,
                         int bits) {
  ForEachLane(work.size(),
              [c = work.c, dealing = &sum.first[begin], own = &sum.second[begin],
               first = party.first_only()](size_t i) { c[i] = own[i] - (dealing[i] & first); });
  party.BeginRemask(work, Additive{bits});
}

// Leaves the half in `work.b`. `known` is what the pair kept out of the remask.
inline void EndHalving(Party& party, const Word* known, const Slice& work, int bits) {
  party.EndRemask(work, Additive{bits});
  ForEachLane(work.size(), [=](size_t i) { work.b[i] = known[i] - work.a[i] - work.b[i]; });
}

// The evaluators round their half down and the dealers theirs up, which is unbiased where halves
// are uniform. The dither keeps each pair from knowing just where the secret would round up.
inline Word ShiftedHalf(Word half, Word dither, int shift, bool is_evaluator) {
  const Word is_dealer = !is_evaluator;
  return NegatedIf(is_dealer,
                   (NegatedIf(is_dealer, half) + (dither & LowMask(shift - 1))) >> shift);
}

// What shifting the halves does to a plain value, with errors of the real size.
inline Word PlainShiftOfHalves(Word value, Word noise, int shift) {
  if (shift == 0) return value;
  const auto fraction = [&](int draw) { return noise << 21 * draw >> (64 - shift); };
  return static_cast<int64_t>(value + fraction(0) + fraction(1) / 2 - fraction(2) / 2) >> shift;
}

inline void ShiftHalves(Party& party, std::span<Word> halves, int shift) {
  if (shift == 0) return;
  SliceBuffer buffer;
  const std::span dither = buffer.first(halves.size());
  party.DrawDither(dither, Additive{shift});
  ForEachLane(halves.size(), [=, is_evaluator = party.is_evaluator()](size_t i) {
    halves[i] = ShiftedHalf(halves[i], dither[i], shift, is_evaluator);
  });
}

// A secret below 2^(bits - 2) in magnitude is, as an integer, the sum of the pairs' Whole halves,
// plus 2^bits if both have a Top bit. One that is too large comes out the same in both runs too.
class Widener {
 public:
  Widener(const Party& party, int bits)
      : bits_(bits), offset_(party.is_evaluator() ? Word{1} << (bits - 2) : 0) {}

  Word Whole(Word half) const { return ToSigned(half + offset_, bits_) - offset_; }
  Word Top(Word half) const { return (half + offset_) >> (bits_ - 1) & 1; }

 private:
  int bits_;
  Word offset_;
};

// Deals what makes the secret, times both pairs' signs, linear: with H' and s' the other pair's,
// it is (s H) s' + s (s' H'). Writes the evaluating words. `negated` holds 0 or 1.
inline void TimesBothSigns(Party& party, const Word* halves, const Word* negated,
                           std::span<Word> out, Additive ring) {
  SliceBuffer buffer;
  const std::span sign = buffer.first(out.size());
  ForEachLane(out.size(), [=](size_t i) {
    sign[i] = NegatedIf(negated[i], 1);
    out[i] = NegatedIf(negated[i], halves[i]);
  });
  party.Deal(sign, ring);
  party.Deal(out, ring);
  ForEachLane(out.size(),
              [=](size_t i) { out[i] = NegatedIf(negated[i], halves[i] * sign[i] + out[i]); });
}

}  // namespace tercet::mpc::checked
