#include "mpc/masked/piece_table.h"

#include <bit>

#include "mpc/base/simd.h"

namespace tercet::mpc {
namespace {

// The sums of the polynomials under each element's bits, with one slice for each term.
template <int kRowWords>
void SumUnderRows(const Word* __restrict m, int piece_bits, size_t count,
                  const Word* __restrict rows, const Word* __restrict sums,
                  Word* __restrict coefficients) {
  using Polynomial =
      Word __attribute__((vector_size(PieceTable::kTerms * sizeof(Word)), may_alias));
  for (size_t i = 0; i < count; ++i, rows += kRowWords) {
    const Word piece = m[i] >> piece_bits;
    const int bit_shift = static_cast<int>(piece % 64);
    Polynomial sum{};
#pragma GCC unroll 4
    for (size_t w = 0; w < kRowWords; ++w) {  // Word w of the row, rotated up by `piece` bits.
      const Word bits = rows[(w - piece / 64) % kRowWords] << bit_shift |
                        rows[(w - piece / 64 - 1) % kRowWords] >> 1 >> (63 - bit_shift);
#pragma GCC unroll 8
      for (size_t byte = 0; byte < 8; ++byte) {
        sum += reinterpret_cast<const Polynomial*>(
            sums)[(w * 8 + byte) * 256 + (bits >> 8 * byte & 255)];
      }
    }
    for (int t = 0; t < PieceTable::kTerms; ++t) coefficients[t * kSlice + i] = sum[t];
  }
}

}  // namespace

PieceTable::PieceTable(const std::vector<Spline::Polynomial>& pieces)
    : pieces_(pieces.size()), sums_(pieces_ / 8 * 256 * kTerms) {
  for (size_t run = 0; run < pieces_ / 8; ++run) {
    Word* table = &sums_[run * 256 * kTerms];
    std::fill_n(table, kTerms, 0);
    for (unsigned byte = 1; byte < 256; ++byte) {
      const Spline::Polynomial& added = pieces[run * 8 + std::countr_zero(byte)];
      for (int t = 0; t < kTerms; ++t) {
        table[byte * kTerms + t] = table[(byte & (byte - 1)) * kTerms + t] + added[t];
      }
    }
  }
}

void PieceTable::LookUp(std::span<const Word> m, int piece_bits, const Word* rows,
                        Word* out) const {
  Vectorized([=, pieces = pieces_, sums = sums_.data()] {
    if (pieces == 64) return SumUnderRows<1>(m.data(), piece_bits, m.size(), rows, sums, out);
    if (pieces == 128) return SumUnderRows<2>(m.data(), piece_bits, m.size(), rows, sums, out);
    SumUnderRows<4>(m.data(), piece_bits, m.size(), rows, sums, out);
  });
}

}  // namespace tercet::mpc
