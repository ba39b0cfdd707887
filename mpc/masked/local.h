// Steps on shares that send nothing but differ between the parties. Each writes into a share that
// has its form and size already.
#pragma once

#include "mpc/base/simd.h"
#include "mpc/masked/share.h"
#include "mpc/ring/layout.h"

namespace tercet::mpc {

class Party;

// Public values, as a masked share whose masks are zero.
void ShareConstant(PartyId party, std::span<const Word> values, Share& out);

// Masked to operand, or to a sum in which the dealer's word is 0; or operand to sum.
void Convert(PartyId party, const Share& x, Share& out);

// What a party adds to its two components so that dropping bits rounds each to the nearest.
// Truncating is centred only if the masks' low bits are random, and a constant's are not. Party 1's
// mask rounds ties up and party 2's down, so that masks on a coarse grid cancel too.
std::array<Word, 2> RoundingOffsets(PartyId party, int shift);

// A masked value that is valid in `bits`, divided by 2^shift to within 1.5 units. The result is
// valid in bits - shift.
void ShiftDown(PartyId party, const Share& x, int shift, int bits, Share& out);

// A sum divided by 2^shift, unbiased and within 1.5 units. It loses as many valid bits.
void ShiftSum(Party& party, const Word* sum, int shift, std::span<Word> out);

// Turns any bilinear function of a party's two operands into its word of a sum that is valid in 63
// bits at most, since (x + a)(y + b) + (x - a)(y - b) - 2ab = 2xy.
void FinishProduct(PartyId party, std::span<Word> product);

// The squares of what ShiftDown gives, summed along the axis, as a product leaves them.
void SumOfShiftedSquares(PartyId party, const Share& x, const Axis& axis, int shift, int bits,
                         std::span<Word> out);

// Of operand(i), along the axis.
template <typename Operand>
void SumSquares(const Axis& axis, std::span<Word> out, Operand operand) {
  std::ranges::fill(out, 0);
  Vectorized([=, outer = axis.outer, size = axis.size, inner = axis.inner, sums = out.data()] {
    const auto square = [=](int64_t i) { return operand(i) * operand(i); };
    for (int64_t run = 0; run < outer; ++run) {
      Word* __restrict sum = sums + run * inner;
      const int64_t begin = run * size * inner;
      if (inner == 1) {
        for (int64_t j = 0; j < size; ++j) *sum += square(begin + j);
        continue;
      }
      for (int64_t j = 0; j < size; ++j) {
        for (int64_t i = 0; i < inner; ++i) sum[i] += square(begin + j * inner + i);
      }
    }
  });
}

}  // namespace tercet::mpc
