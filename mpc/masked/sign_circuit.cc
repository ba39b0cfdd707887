#include "mpc/masked/sign_circuit.h"

#include <algorithm>
#include <bit>

#include "mpc/base/simd.h"
#include "mpc/ring/bit_packing.h"
#include "mpc/ring/bit_planes.h"

namespace tercet::mpc {
namespace {

constexpr int kDigitBits = 3;
constexpr int kTableRows = 7;
constexpr int kMostDigits = 21;

int Digits(int bits) { return (bits - 1 + kDigitBits - 1) / kDigitBits; }
int GroupsAt(int bits, int level) { return ((Digits(bits) - 1) >> level) + 1; }

// A short last digit needs fewer rows. One more holds the mask's top bit.
int TablePlanes(int bits) {
  return (bits - 1) / kDigitBits * kTableRows + (1 << (bits - 1) % kDigitBits);
}

// Joining a pair opens the upper group's `equal` and the lower's `less` and `equal`, for two ANDs.
// The lowest group's `equal` is never read, which saves one of each.
int OpenedPlanes(int pairs) { return 3 * pairs - 1; }
int ProductPlanes(int pairs) { return 2 * pairs - 1; }

// An evaluator's planes between rounds.
int StatePlanes(int bits) {
  const int pairs = std::max(Digits(bits) / 2, 1);
  return 2 * Digits(bits) + 2 * OpenedPlanes(pairs) + ProductPlanes(pairs);
}

Word Mux(Word choice, Word if_clear, Word if_set) {
  return if_clear ^ (choice & (if_clear ^ if_set));
}

// Entry `digit` of eight, for 64 digits at once.
Word LookUp(const Word* table, const Word* digit) {
  return Mux(digit[2],
             Mux(digit[1], Mux(digit[0], table[0], table[1]), Mux(digit[0], table[2], table[3])),
             Mux(digit[1], Mux(digit[0], table[4], table[5]), Mux(digit[0], table[6], table[7])));
}

void FillTable(const Word* digit, size_t words, Word* above) {
  ForEachLane(words, [=](size_t w) {
    const Word b0 = digit[w], b1 = digit[kPlaneWords + w], b2 = digit[2 * kPlaneWords + w];
    const Word low_above[4] = {b0 | b1, b1, b0 & b1, 0};
    for (int j = 0; j < 4; ++j) above[j * words + w] = b2 | low_above[j];
    for (int j = 0; j < 3; ++j) above[(4 + j) * words + w] = b2 & low_above[j];
  });
}

void LookUpDigit(const Word* above, const Word* m, size_t words, Word one, Word* less,
                 Word* equal) {
  ForEachLane(words, [=](size_t w) {
    const Word digit[kDigitBits] = {m[w], m[kPlaneWords + w], m[2 * kPlaneWords + w]};
    Word table[kTableRows + 2] = {one};  // Whether the mask's digit is above -1, 0, ... 7.
    for (int j = 0; j < kTableRows; ++j) table[j + 1] = above[j * words + w];
    const Word is_less = LookUp(table + 1, digit);
    less[w] = is_less;
    equal[w] = is_less ^ LookUp(table, digit);
  });
}

}  // namespace

int SignCircuit::Layout::levels() const {
  return static_cast<int>(std::bit_width<unsigned>(Digits(bits) - 1));
}

int SignCircuit::Layout::MostOpenedPlanes() const {
  return OpenedPlanes(std::max(Digits(bits) / 2, 1));
}

size_t SignCircuit::Layout::StateWords(size_t size) const {
  return StatePlanes(bits) * PlaneWords(size);
}

ProtocolCost SignCircuit::Layout::Cost(size_t size) const {
  int dealt = TablePlanes(bits), swapped = 1;
  for (int level = 0; level < levels(); ++level) {
    dealt += ProductPlanes(GroupsAt(bits, level) / 2);
    swapped += OpenedPlanes(GroupsAt(bits, level) / 2);
  }
  const auto plane = static_cast<int64_t>(PackedBytes(size, 1));
  return {.dealt_bytes = dealt * plane,
          .swapped_bytes = swapped * plane,
          .rounds = levels() + 1,
          .scratch_bytes = static_cast<int64_t>(StateWords(size) * sizeof(Word))};
}

SignCircuit::SignCircuit(const Layout& layout, size_t begin, size_t count, Word* state)
    : bits_(layout.bits),
      count_(count),
      words_(PlaneWords(count)),
      less_(state + layout.StateWords(begin)),
      equal_(less_ + Digits(bits_) * words_),
      opened_(equal_ + Digits(bits_) * words_),
      masks_(opened_ + layout.MostOpenedPlanes() * words_),
      products_(masks_ + (masks_ - opened_)) {}

void SignCircuit::CompareDigits(Party& party, std::span<Word, kSlice> values) const {
  const size_t words = words_;
  const int digits = Digits(bits_);
  ToPlanes(values, count_);
  Word* const planes = values.data();
  Word top[kPlaneWords];
  std::copy_n(&planes[(bits_ - 1) * kPlaneWords], words, top);
  std::fill(planes + (bits_ - 1) * kPlaneWords, planes + digits * kDigitBits * kPlaneWords, 0);

  alignas(64) Word tables[(kMostDigits * kTableRows + 1) * kPlaneWords];
  Word* const top_share = &tables[(TablePlanes(bits_) - 1) * words];
  if (party.is_dealer()) {
    for (int d = 0; d < digits; ++d) {
      FillTable(&planes[d * kDigitBits * kPlaneWords], words, &tables[d * kTableRows * words]);
    }
    std::copy_n(top, words, top_share);
  }
  party.Deal({tables, TablePlanes(bits_) * words}, rows());
  if (party.is_dealer()) return;

  const Word one = party.id() == kFirstEvaluator ? ~Word{0} : 0;
  for (size_t w = 0; w < words; ++w) top[w] = (top[w] & one) ^ top_share[w];
  std::fill(top_share, tables + (digits * kTableRows + 1) * words, 0);
  for (int d = 0; d < digits; ++d) {
    LookUpDigit(&tables[d * kTableRows * words], &planes[d * kDigitBits * kPlaneWords], words, one,
                &less_[d * words], &equal_[d * words]);
  }
  // The highest group's `less` is only ever XORed into the result, so the top bits can join it.
  XorInto({&less_[(digits - 1) * words], words}, top);
}

// Calls work with the positions of two opened words and of their product.
template <typename Work>
void SignCircuit::ForEachProduct(int pairs, const Work& work) const {
  const size_t words = words_, uppers = pairs * words;
  ForEachLane(uppers, [=](size_t i) { work(i, uppers + i, i); });
  ForEachLane(uppers - words, [=](size_t i) { work(words + i, 2 * uppers + i, uppers + i); });
}

// Each AND uses a dealt triple: Beaver, "Efficient Multiparty Protocols Using Circuit
// Randomization", CRYPTO 1991.
//
// `opened_` holds each pair's upper `equal`, then what they multiply: each pair's lower `less`,
// then the lower `equal` of all pairs but the first.
void SignCircuit::Collect(int level) const {
  const size_t words = words_;
  const int pairs = GroupsAt(bits_, level) / 2;
  for (int p = 0; p < pairs; ++p) {
    std::copy_n(&equal_[(2 * p + 1) * words], words, &opened_[p * words]);
    std::copy_n(&less_[2 * p * words], words, &opened_[(pairs + p) * words]);
    if (p > 0) std::copy_n(&equal_[2 * p * words], words, &opened_[(2 * pairs + p - 1) * words]);
  }
}

std::span<Word> SignCircuit::opened(int level) const {
  return {opened_, OpenedPlanes(GroupsAt(bits_, level) / 2) * words_};
}

void SignCircuit::DealLevel(Party& party, int level) const {
  const int pairs = GroupsAt(bits_, level) / 2;
  if (party.is_dealer()) {
    ForEachProduct(pairs,
                   [l1 = opened_, l2 = masks_, out = products_](size_t a, size_t b, size_t i) {
                     out[i] = (l1[a] ^ l2[a]) & (l1[b] ^ l2[b]);
                   });
  }
  party.Deal({products_, ProductPlanes(pairs) * words_}, rows());
}

void SignCircuit::JoinLevel(const Party& party, int level) const {
  const size_t words = words_;
  const int groups = GroupsAt(bits_, level), pairs = groups / 2;
  const Word one = party.id() == kFirstEvaluator ? ~Word{0} : 0;
  ForEachProduct(pairs,
                 [one, m = opened_, l = masks_, out = products_](size_t a, size_t b, size_t i) {
                   out[i] ^= (m[a] & m[b] & one) ^ (m[a] & l[b]) ^ (m[b] & l[a]);
                 });
  for (int p = 0; p < pairs; ++p) {
    ForEachLane(words,
                [out = &less_[p * words], upper = &less_[(2 * p + 1) * words],
                 borrow = &products_[p * words]](size_t w) { out[w] = upper[w] ^ borrow[w]; });
  }
  std::copy_n(&products_[pairs * words], (pairs - 1) * words, &equal_[words]);
  if (groups % 2 == 0) return;
  std::copy_n(&less_[(groups - 1) * words], words, &less_[pairs * words]);
  std::copy_n(&equal_[(groups - 1) * words], words, &equal_[pairs * words]);
}

}  // namespace tercet::mpc
