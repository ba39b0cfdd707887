#pragma once

#include "mpc/masked/protocol.h"

namespace tercet::mpc {

// Sums a spline's polynomials under rows of bits, a byte at a time.
class PieceTable {
 public:
  static constexpr int kTerms = 4;

  explicit PieceTable(const std::vector<Spline::Polynomial>& pieces);

  // Each element's row is first rotated up by its word of `m`, shifted down by `piece_bits`. `out`
  // has kSlice words for each term.
  void LookUp(std::span<const Word> m, int piece_bits, const Word* rows, Word* out) const;

 private:
  size_t pieces_;
  Words sums_;  // For each run of 8 pieces and each byte, of the polynomials under its bits.
};

}  // namespace tercet::mpc
