#pragma once

#include "mpc/ring.h"

namespace tercet::mpc {

// In a slice of kSlice elements, one bit of each fills a plane of this many words.
inline constexpr size_t kPlaneWords = kSlice / 64;

// Treats `words` as 64 rows of kPlaneWords, and swaps bit b of row r with bit r of row b in every
// column. Row b then holds bit b of all the elements.
void TransposeBits(std::span<Word, kSlice> words);

}  // namespace tercet::mpc
