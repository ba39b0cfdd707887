// A quartet's steps that send nothing, as those of mpc/masked/local.h. An operand or a sum has a
// party's dealing word first, and its evaluating word second.
#pragma once

#include "mpc/masked/share.h"
#include "mpc/ring/layout.h"

namespace tercet::mpc::checked {

// What each of an element's four words can err by, when SumOfShiftedSquares rounds it, in all.
inline constexpr double kErrorOfShiftedWords = 2;

// Every party's first word is minus the value, so that a gate can read it in both runs.
void ShareConstant(PartyId party, std::span<const Word> values, Share& out);

void Convert(PartyId party, const Share& x, Share& out);

// For the bilinear function of the two operands' first words, and that of their second.
void FinishProduct(PartyId party, Share& product);

// The squares of x / 2^shift, summed along the axis. Each of the four words is rounded alone.
void SumOfShiftedSquares(PartyId party, const Share& x, const Axis& axis, int shift, int bits,
                         Share& out);

}  // namespace tercet::mpc::checked
