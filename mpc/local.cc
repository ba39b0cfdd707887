#include "mpc/local.h"

#include <algorithm>

namespace tercet::mpc {

void ShareConstant(int party, std::span<const Word> values, Share& out) {
  std::fill(out.second.begin(), out.second.end(), 0);
  const std::span<const Word> first = party == kDealer ? out.second : values;
  std::copy(first.begin(), first.end(), out.first.begin());
}

void Convert(int party, const Share& x, Share& out) {
  const Word *first = x.first.data(), *second = x.second.data();
  Word* result = out.first.data();
  const size_t size = x.size();
  if (out.form == Form::kOperand) {
    for (size_t i = 0; i < size; ++i) result[i] = OperandWord(party, first[i], second[i]);
  } else if (party == 2) {
    std::fill_n(result, size, 0);
  } else if (party == kDealer) {
    const Word* mask = x.form == Form::kMasked ? second : first;
    for (size_t i = 0; i < size; ++i) result[i] = -mask[i];
  } else if (x.form == Form::kMasked) {
    for (size_t i = 0; i < size; ++i) result[i] = first[i] - second[i];
  } else {
    std::copy_n(first, size, result);
  }
}

void ShiftDown(int party, const Share& x, int shift, int bits, Share& out) {
  const Word live = LowMask(bits), half = party == kDealer ? 0 : Word{1} << (shift - 1);
  const size_t size = x.size();
  for (size_t i = 0; i < size; ++i) out.first[i] = ((x.first[i] - half) & live) >> shift;
  for (size_t i = 0; i < size; ++i) out.second[i] = (x.second[i] & live) >> shift;
}

void FinishProduct(int party, std::span<Word> product) {
  if (party == kDealer) {
    for (Word& word : product) word = -word;
    return;
  }
  // The evaluators' products have the same parity, so rounding one up and one down is exact.
  const Word round_up = party == 1;
  for (Word& word : product) word = (word + round_up) >> 1;
}

}  // namespace tercet::mpc
