#include "mpc/masked/local.h"

#include <algorithm>
#include <array>

#include "mpc/base/simd.h"
#include "mpc/masked/party.h"

namespace tercet::mpc {

std::array<Word, 2> RoundingOffsets(PartyId party, int shift) {
  const Word ties_up = Word{1} << shift >> 1, ties_down = LowMask(shift) >> 1;
  return {party == kDealer ? ties_up : ties_down, party == kFirstEvaluator ? ties_up : ties_down};
}

void ShareConstant(PartyId party, std::span<const Word> values, Share& out) {
  std::fill(out.second.begin(), out.second.end(), 0);
  const std::span<const Word> first = party == kDealer ? out.second : values;
  std::copy(first.begin(), first.end(), out.first.begin());
}

void Convert(PartyId party, const Share& x, Share& out) {
  const Word *first = x.first.data(), *second = x.second.data();
  Word* result = out.first.data();
  const size_t size = x.size();
  if (out.form == Form::kOperand) {
    ForEachLane(size, [=](size_t i) { result[i] = OperandWord(party, first[i], second[i]); });
  } else if (party == (x.form == Form::kMasked ? kDealer : kSecondEvaluator)) {
    std::fill_n(result, size, 0);
  } else if (party != kFirstEvaluator) {
    const Word* mask = x.form == Form::kMasked ? second : first;
    ForEachLane(size, [=](size_t i) { result[i] = -mask[i]; });
  } else if (x.form == Form::kMasked) {
    ForEachLane(size, [=](size_t i) { result[i] = first[i] - second[i]; });
  } else {
    std::copy_n(first, size, result);
  }
}

void ShiftDown(PartyId party, const Share& x, int shift, int bits, Share& out) {
  const Word live = LowMask(bits);
  const auto drop_bits = [=](const Word* from, Word offset, std::span<Word> to) {
    ForEachLane(to.size(), [=](size_t i) { to[i] = ((from[i] + offset) & live) >> shift; });
  };
  const std::array offsets = RoundingOffsets(party, shift);
  drop_bits(x.first.data(), offsets[0], out.first);
  drop_bits(x.second.data(), offsets[1], out.second);
}

// Each party drops the low bits of its own word. First a random sharing of zero, drawn by the three
// pairs, hides from every party what the others drop, and a constant centres the error.
void ShiftSum(Party& party, const Word* sum, int shift, std::span<Word> out) {
  const PartyId id = party.id();
  const Word low = LowMask(shift);
  // The centre lies halfway between two integers, so a further random bit picks one.
  const Word centre = id == kDealer ? 3 * low / 2 : 0, coin = id == kDealer;
  ForEachSlice(out.size(), [&](size_t begin, size_t count) {
    SliceBuffer buffers[2];
    const std::span gained = buffers[0].first(count), lost = buffers[1].first(count);
    party.Draw((id + 1) % kTrio, gained, Additive{shift + 1});
    party.Draw((id + 2) % kTrio, lost, Additive{shift + 1});
    ForEachLane(count, [=](size_t i) {
      const Word zero_share = (gained[i] & low) - (lost[i] & low);
      out[begin + i] =
          (sum[begin + i] + zero_share + centre + (gained[i] >> shift & coin)) >> shift;
    });
  });
}

void FinishProduct(PartyId party, std::span<Word> product) {
  if (party == kDealer) return ForEachLane(product.size(), [=](size_t i) { product[i] *= -1; });
  // The evaluators' products have the same parity, so rounding one up and one down is exact.
  const Word round_up = party == kFirstEvaluator;
  ForEachLane(product.size(), [=](size_t i) { product[i] = (product[i] + round_up) >> 1; });
}

void SumOfShiftedSquares(PartyId party, const Share& x, const Axis& axis, int shift, int bits,
                         std::span<Word> out) {
  const bool deals = party == kDealer;
  const Word live = LowMask(bits);
  const std::array offsets = RoundingOffsets(party, shift);
  const Word *first = x.first.data(), *second = x.second.data();
  // OperandWord, but for the dealer's sign.
  SumSquares(axis, out, [=](int64_t i) {
    return (((first[i] + offsets[0]) & live) >> shift) -
           (((second[i] + offsets[1]) & live) >> shift << !deals);
  });
  FinishProduct(party, out);
}

}  // namespace tercet::mpc
