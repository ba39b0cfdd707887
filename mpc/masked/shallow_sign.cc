#include "mpc/masked/shallow_sign.h"

#include <algorithm>
#include <climits>

#include "mpc/base/simd.h"
#include "mpc/ring/bit_packing.h"
#include "mpc/ring/bit_planes.h"

namespace tercet::mpc {
namespace {

constexpr int kWidestDigit = 7;
constexpr int kLongestRun = 9;

int OpenedOfRun(int length, bool needs_equal) {
  return length == 1 ? 0 : 2 * (length - 1) + (needs_equal ? 1 : 0);
}
int TablesOfRun(int length, bool needs_equal) {
  return length == 1 ? 0 : (needs_equal ? 3 : 2) << (length - 1);
}

// Halves a table of planes by the lowest bit of its index, which `choice` gives.
void Choose(const Word* table, int entries, const Word* choice, size_t words, Word* out) {
  Vectorized([=] {
    for (size_t e = 0; e < static_cast<size_t>(entries) / 2; ++e) {
      const Word *clear = &table[2 * e * words], *set = clear + words;
      for (size_t w = 0; w < words; ++w)
        out[e * words + w] = clear[w] ^ (choice[w] & (clear[w] ^ set[w]));
    }
  });
}

// table[e] ^= by & other[e], for each entry.
void AddScaled(Word* table, const Word* by, const Word* other, int entries, size_t words) {
  Vectorized([=] {
    for (size_t at = 0; at < entries * words; at += words) {
      for (size_t w = 0; w < words; ++w) table[at + w] ^= by[w] & other[at + w];
    }
  });
}

// Whether the digit is above 0, 1, ... 2^bits - 1, of which the last is never so.
void FillAbove(const Word* digit, int bits, size_t words, Word* above) {
  std::fill_n(above, words, 0);
  Vectorized([=] {
    for (int b = 0; b < bits; ++b) {
      const Word* bit = &digit[b * kPlaneWords];
      const size_t half = words << b;
      for (size_t at = 0; at < half; at += words) {
        for (size_t w = 0; w < words; ++w) {
          above[half + at + w] = bit[w] & above[at + w];
          above[at + w] |= bit[w];
        }
      }
    }
  });
}

void LookUpEntry(const Word* table, const Word* digit, int bits, size_t words, Word* out) {
  Word halves[kPlaneWords << (kWidestDigit - 1)];
  for (int b = 0; b < bits; ++b)
    Choose(b == 0 ? table : halves, 1 << (bits - b), &digit[b * kPlaneWords], words, halves);
  std::copy_n(halves, words, out);
}

}  // namespace

ShallowSign::Layout::Layout(int sign_bits, Joins joins) : bits(sign_bits) {
  Layout best = *this;
  int least = INT_MAX;
  for (digits = (bits - 2) / kWidestDigit + 1; digits < bits; ++digits) {
    fan_in = std::max(joins == Joins::kOne ? digits : 0, 2);
    while (fan_in * fan_in < digits) ++fan_in;
    if (fan_in > kLongestRun) break;
    int planes = DigitPlanes();
    for (int level = 0; level < levels(); ++level)
      planes += TablePlanes(level) + 2 * OpenedPlanes(level);
    if (planes < std::exchange(least, std::min(least, planes))) best = *this;
  }
  *this = best;
}

int ShallowSign::Layout::levels() const { return digits == 1 ? 0 : digits <= fan_in ? 1 : 2; }

int ShallowSign::Layout::GroupsAt(int level) const {
  return level == 0 ? digits : (GroupsAt(level - 1) + fan_in - 1) / fan_in;
}

int ShallowSign::Layout::RunLength(int level, int run) const {
  return (GroupsAt(level) + Runs(level) - 1 - run) / Runs(level);
}

int ShallowSign::Layout::OpenedPlanes(int level) const {
  int planes = 0;
  for (int run = 0; run < Runs(level); ++run) planes += OpenedOfRun(RunLength(level, run), run > 0);
  return planes;
}

int ShallowSign::Layout::TablePlanes(int level) const {
  int planes = 0;
  for (int run = 0; run < Runs(level); ++run) planes += TablesOfRun(RunLength(level, run), run > 0);
  return planes;
}

// One more holds the mask's top bit.
int ShallowSign::Layout::DigitPlanes() const {
  int planes = 1;
  for (int digit = 0; digit < digits; ++digit) planes += (1 << DigitBits(digit)) - 1;
  return planes;
}

size_t ShallowSign::Layout::StateWords(size_t size) const {
  return (6 * digits + std::max(TablePlanes(0), TablePlanes(1))) * PlaneWords(size);
}

ProtocolCost ShallowSign::Layout::Cost(size_t size) const {
  int dealt = DigitPlanes(), swapped = 1;
  for (int level = 0; level < levels(); ++level) {
    dealt += TablePlanes(level);
    swapped += OpenedPlanes(level);
  }
  const auto plane = static_cast<int64_t>(PackedBytes(size, 1));
  return {.dealt_bytes = dealt * plane,
          .swapped_bytes = swapped * plane,
          .rounds = levels() + 1,
          .scratch_bytes = static_cast<int64_t>(StateWords(size) * sizeof(Word))};
}

ShallowSign::ShallowSign(const Layout& layout, size_t begin, size_t count, Word* state)
    : layout_(layout),
      count_(count),
      words_(PlaneWords(count)),
      less_(state + layout.StateWords(begin)),
      equal_(less_ + layout.digits * words_),
      opened_(equal_ + layout.digits * words_),
      masks_(opened_ + 2 * words_ * layout.digits),
      tables_(masks_ + 2 * words_ * layout.digits) {}

void ShallowSign::CompareDigits(Party& party, std::span<Word, kSlice> values) const {
  const size_t words = words_;
  ToPlanes(values, count_);
  const Word one = party.id() == kFirstEvaluator ? ~Word{0} : 0;
  // Whether the mask's digit is above -1, 0, 1 and so on.
  Word table[((1 << kWidestDigit) + 1) * kPlaneWords];
  Word* const above = table + words;
  const Word* digit = values.data();
  for (int d = 0; d < layout_.digits; digit += layout_.DigitBits(d++) * kPlaneWords) {
    const int bits = layout_.DigitBits(d);
    const size_t dealt = (words << bits) - words;
    if (party.is_dealer()) FillAbove(digit, bits, words, above);
    party.Deal({above, dealt}, rows());
    if (party.is_dealer()) continue;
    std::fill_n(table, words, one);
    std::fill_n(above + dealt, words, 0);
    LookUpEntry(above, digit, bits, words, &less_[d * words]);
    LookUpEntry(table, digit, bits, words, &equal_[d * words]);
    XorInto({&equal_[d * words], words}, &less_[d * words]);
  }
  std::copy_n(digit, words, table);
  party.Deal({table, words}, rows());
  // The highest group's `less` is only ever XORed into the result, so the top bits can join it.
  Word* const highest = &less_[(layout_.digits - 1) * words];
  for (size_t w = 0; w < words && !party.is_dealer(); ++w)
    highest[w] ^= table[w] ^ (digit[w] & one);
}

template <typename Work>
void ShallowSign::ForEachRun(int level, const Work& work) const {
  Run run{.opened = opened_, .tables = tables_};
  for (int index = 0; index < layout_.Runs(level); ++index) {
    run.length = layout_.RunLength(level, index);
    run.needs_equal = index > 0;
    work(index, run);
    run.first_group += run.length;
    run.opened += OpenedOfRun(run.length, run.needs_equal) * words_;
    run.tables += TablesOfRun(run.length, run.needs_equal) * words_;
  }
}

// For each value e of the opened `equal` bits, lowest first: whether all those groups are equal;
// what the masks of `less` add to the result; and the first again, times the lowest `equal`'s mask.
void ShallowSign::FillTables(const Run& run) const {
  const size_t words = words_, entries = size_t{1} << (run.length - 1);
  Word *const all = run.tables, *const added = all + entries * words;
  std::fill_n(all, words, ~Word{0});
  std::fill_n(added, words, 0);
  for (int group = run.length - 1; group >= 1; --group) {
    const Word *less = &run.opened[(group - 1) * words],
               *equal = &run.opened[(run.length + group - 2) * words];
    Vectorized([=, known = entries >> group] {
      for (size_t e = known; e-- > 0;) {
        for (size_t w = 0; w < words; ++w) {
          const Word above = all[e * words + w], before = added[e * words + w];
          const Word if_clear = above & equal[w], if_set = above ^ if_clear;
          all[2 * e * words + w] = if_clear;
          all[(2 * e + 1) * words + w] = if_set;
          added[2 * e * words + w] = before ^ (less[w] & if_clear);
          added[(2 * e + 1) * words + w] = before ^ (less[w] & if_set);
        }
      }
    });
  }
  if (!run.needs_equal) return;
  Word* const lowest = added + entries * words;
  std::fill_n(lowest, entries * words, 0);
  AddScaled(lowest, &run.opened[2 * words * (run.length - 1)], all, static_cast<int>(entries),
            words);
}

void ShallowSign::Collect(int level) const {
  const size_t words = words_;
  ForEachRun(level, [&](int /*index*/, const Run& run) {
    if (run.length == 1) return;
    const size_t first = run.first_group * words, rest = (run.length - 1) * words;
    std::copy_n(&less_[first], rest, run.opened);
    std::copy_n(&equal_[first + words], rest, run.opened + rest);
    if (run.needs_equal) std::copy_n(&equal_[first], words, run.opened + 2 * rest);
  });
}

std::span<Word> ShallowSign::opened(int level) const {
  return {opened_, layout_.OpenedPlanes(level) * words_};
}

void ShallowSign::DealLevel(Party& party, int level) const {
  if (party.is_dealer()) {
    XorInto(opened(level), masks_);
    ForEachRun(level, [&](int /*index*/, const Run& run) {
      if (run.length > 1) FillTables(run);
    });
  }
  party.Deal({tables_, layout_.TablePlanes(level) * words_}, rows());
}

// The run is less if some group is, and all above that one are equal.
void ShallowSign::Join(const Run& run, Word* less, Word* equal) const {
  const size_t words = words_;
  int entries = 1 << (run.length - 1);
  Word *const all = run.tables, *const added = all + entries * words,
              *const lowest = added + entries * words;
  if (run.needs_equal)
    AddScaled(lowest, &run.opened[2 * words * (run.length - 1)], all, entries, words);
  for (int group = 1; group < run.length; ++group, entries /= 2) {
    const Word* choice = &run.opened[(run.length + group - 2) * words];
    AddScaled(added, &run.opened[(group - 1) * words], all, entries, words);
    Choose(added, entries, choice, words, added);
    if (run.needs_equal) Choose(lowest, entries, choice, words, lowest);
    // Summed over this group's bit, the table is of the groups above it alone.
    for (size_t at = 0; at < entries / 2 * words; at += words) {
      for (size_t w = 0; w < words; ++w) all[at + w] = all[2 * at + w] ^ all[2 * at + words + w];
    }
  }
  const Word* highest = &less_[(run.first_group + run.length - 1) * words];
  for (size_t w = 0; w < words; ++w) less[w] = highest[w] ^ added[w];
  if (run.needs_equal) std::copy_n(lowest, words, equal);
}

void ShallowSign::JoinLevel(const Party& /*party*/, int level) const {
  const size_t words = words_;
  ForEachRun(level, [&](int index, const Run& run) {
    Word *less = &less_[index * words], *equal = &equal_[index * words];
    if (run.length > 1) return Join(run, less, equal);
    std::copy_n(&less_[run.first_group * words], words, less);
    std::copy_n(&equal_[run.first_group * words], words, equal);
  });
}

}  // namespace tercet::mpc
