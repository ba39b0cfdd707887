// The sign of x = m - mask is their top bits, XOR the borrow [m < mask] of the rest. The dealer
// shares, for each three-bit digit of the mask, whether it is above 0, 1, ... 6; the evaluators
// look m's digit up in that, and a tree of ANDs joins the digits. All of it runs on bit planes.
#include <algorithm>
#include <bit>

#include "mpc/bit_packing.h"
#include "mpc/bit_planes.h"
#include "mpc/protocol.h"

namespace tercet::mpc {
namespace {

constexpr int kDigitBits = 3;
constexpr int kTableRows = 7;
constexpr int kMostDigits = 21;

int Digits(int bits) { return (bits - 1 + kDigitBits - 1) / kDigitBits; }
int Levels(int bits) { return static_cast<int>(std::bit_width<unsigned>(Digits(bits) - 1)); }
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

size_t PlaneWords(size_t count) { return (count + 63) / 64; }

Word Mux(Word choice, Word if_clear, Word if_set) {
  return if_clear ^ (choice & (if_clear ^ if_set));
}

// Entry `digit` of eight, for 64 digits at once.
Word LookUp(const Word* table, const Word* digit) {
  return Mux(digit[2],
             Mux(digit[1], Mux(digit[0], table[0], table[1]), Mux(digit[0], table[2], table[3])),
             Mux(digit[1], Mux(digit[0], table[4], table[5]), Mux(digit[0], table[6], table[7])));
}

// One slice's planes. A whole slice keeps element i at bit i / kPlaneWords of word i % kPlaneWords,
// where the transposition leaves it; a short one at bit i % 64 of word i / 64, so that its live
// bits come first and only they are sent.
struct Slice {
  Slice(size_t begin, size_t count, int bits, Words& scratch)
      : begin(begin),
        count(count),
        words(PlaneWords(count)),
        less(&scratch[begin / 64 * StatePlanes(bits)]),
        equal(less + Digits(bits) * words),
        opened(equal + Digits(bits) * words),
        masks(opened + OpenedPlanes(std::max(Digits(bits) / 2, 1)) * words),
        products(masks + (masks - opened)) {}

  Bitwise rows() const { return {count}; }
  std::span<Word> Planes(Word* first, int planes) const { return {first, planes * words}; }

  template <typename Element>
  void ToPlanes(const Element& element, std::span<Word, kSlice> out) const {
    if (count == kSlice) {
      for (size_t i = 0; i < kSlice; ++i) out[i] = element(i);
    } else {
      std::fill(out.begin(), out.end(), 0);
      for (size_t i = 0; i < count; ++i) out[i % 64 * kPlaneWords + i / 64] = element(i);
    }
    TransposeBits(out);
  }

  void FromPlane(const Word* __restrict plane, Word* __restrict out) const {
    if (count == kSlice) {
      for (size_t bit = 0; bit < 64; ++bit) {
        for (size_t w = 0; w < kPlaneWords; ++w) out[bit * kPlaneWords + w] = plane[w] >> bit & 1;
      }
    } else {
      for (size_t i = 0; i < count; ++i) out[i] = plane[i / 64] >> (i % 64) & 1;
    }
  }

  size_t begin, count, words;
  Word *less, *equal, *opened, *masks, *products;
};

class Comparing final : public Protocol {
 public:
  Comparing(const IsNegative& spec, const Share& x)
      : Protocol(Form::kMasked, x.size(), StatePlanes(spec.bits) * PlaneWords(x.size())),
        bits_(spec.bits),
        offset_(spec.offset),
        negated_(spec.negated),
        x_(x) {}

  void Send(Party& party, int round) override {
    ForEachSlice(x_.size(), [&](size_t begin, size_t count) {
      const Slice slice(begin, count, bits_, scratch_);
      if (round == 0) CompareDigits(party, slice);
      if (round < Levels(bits_)) return OpenPairs(party, slice, GroupsAt(bits_, round) / 2);
      party.Remask(slice.Planes(slice.less, 1), slice.Planes(slice.masks, 1), slice.rows());
      if (party.is_dealer()) slice.FromPlane(slice.less, &result_.first[begin]);
      slice.FromPlane(slice.masks, &result_.second[begin]);
    });
  }

  void Receive(Party& party, int round) override {
    ForEachSlice(x_.size(), [&](size_t begin, size_t count) {
      const Slice slice(begin, count, bits_, scratch_);
      if (round < Levels(bits_)) return JoinPairs(party, slice, GroupsAt(bits_, round));
      Complete(party, slice, slice.Planes(slice.less, 1));
      slice.FromPlane(slice.less, &result_.first[begin]);
    });
  }

 private:
  static void Complete(Party& party, const Slice& slice, std::span<Word> m) {
    Word part[kSlice];
    party.ReceivePart({part, m.size()}, slice.rows());
    for (size_t i = 0; i < m.size(); ++i) m[i] ^= part[i];
  }

  void CompareDigits(Party& party, const Slice& slice) const {
    const size_t words = slice.words;
    const Word *x1 = &x_.first[slice.begin], *x2 = &x_.second[slice.begin];
    Word planes[kSlice], top[kPlaneWords];
    if (party.is_dealer()) {
      slice.ToPlanes([&](size_t i) { return x1[i] + x2[i]; }, planes);
    } else {
      slice.ToPlanes([x1, offset = offset_](size_t i) { return x1[i] + offset; }, planes);
    }
    std::copy_n(&planes[(bits_ - 1) * kPlaneWords], words, top);
    std::fill(&planes[(bits_ - 1) * kPlaneWords], &planes[kSlice], 0);

    Word tables[(kMostDigits * kTableRows + 1) * kPlaneWords];
    Word* const top_share = &tables[(TablePlanes(bits_) - 1) * words];
    if (party.is_dealer()) {
      FillTables(planes, words, tables);
      std::copy_n(top, words, top_share);
    }
    party.Deal(slice.Planes(tables, TablePlanes(bits_)), slice.rows());
    if (party.is_dealer()) return;

    const Word one = party.id() == 1 ? ~Word{0} : 0;
    for (size_t w = 0; w < words; ++w)
      top[w] = ((negated_ ? ~top[w] : top[w]) & one) ^ top_share[w];
    std::fill(top_share, &tables[(Digits(bits_) * kTableRows + 1) * words], 0);
    for (int d = 0; d < Digits(bits_); ++d) {
      LookUpDigit(&tables[d * kTableRows * words], &planes[d * kDigitBits * kPlaneWords], words,
                  one, &slice.less[d * words], &slice.equal[d * words]);
    }
    // The highest group's `less` is only ever XORed into the result, so the top bits can join it.
    for (size_t w = 0; w < words; ++w) slice.less[(Digits(bits_) - 1) * words + w] ^= top[w];
  }

  void FillTables(const Word* __restrict mask, size_t words, Word* __restrict tables) const {
    for (int d = 0; d < Digits(bits_); ++d) {
      const Word* digit = &mask[d * kDigitBits * kPlaneWords];
      Word* above = &tables[d * kTableRows * words];
#pragma GCC ivdep
      for (size_t w = 0; w < words; ++w) {
        const Word b0 = digit[w], b1 = digit[kPlaneWords + w], b2 = digit[2 * kPlaneWords + w];
        const Word low_above[4] = {b0 | b1, b1, b0 & b1, 0};
        for (int j = 0; j < 4; ++j) above[j * words + w] = b2 | low_above[j];
        for (int j = 0; j < 3; ++j) above[(4 + j) * words + w] = b2 & low_above[j];
      }
    }
  }

  static void LookUpDigit(const Word* __restrict above, const Word* __restrict m, size_t words,
                          Word one, Word* __restrict less, Word* __restrict equal) {
    for (size_t w = 0; w < words; ++w) {
      const Word digit[kDigitBits] = {m[w], m[kPlaneWords + w], m[2 * kPlaneWords + w]};
      Word table[kTableRows + 2] = {one};  // Whether the mask's digit is above -1, 0, ... 7.
      for (int j = 0; j < kTableRows; ++j) table[j + 1] = above[j * words + w];
      less[w] = LookUp(table + 1, digit);
      equal[w] = less[w] ^ LookUp(table, digit);
    }
  }

  // `opened` holds each pair's upper `equal`, then what they multiply: each pair's lower `less`,
  // then the lower `equal` of all pairs but the first.
  static void OpenPairs(Party& party, const Slice& slice, int pairs) {
    const size_t words = slice.words;
    for (int p = 0; p < pairs && !party.is_dealer(); ++p) {
      std::copy_n(&slice.equal[(2 * p + 1) * words], words, &slice.opened[p * words]);
      std::copy_n(&slice.less[2 * p * words], words, &slice.opened[(pairs + p) * words]);
      if (p == 0) continue;
      std::copy_n(&slice.equal[2 * p * words], words, &slice.opened[(2 * pairs + p - 1) * words]);
    }
    party.Remask(slice.Planes(slice.opened, OpenedPlanes(pairs)),
                 slice.Planes(slice.masks, OpenedPlanes(pairs)), slice.rows());
    if (party.is_dealer()) {
      ForEachProduct(slice, pairs, [&](size_t a, size_t b, size_t product) {
        slice.products[product] =
            (slice.opened[a] ^ slice.masks[a]) & (slice.opened[b] ^ slice.masks[b]);
      });
    }
    party.Deal(slice.Planes(slice.products, ProductPlanes(pairs)), slice.rows());
  }

  static void JoinPairs(Party& party, const Slice& slice, int groups) {
    const size_t words = slice.words;
    const int pairs = groups / 2;
    Complete(party, slice, slice.Planes(slice.opened, OpenedPlanes(pairs)));
    const Word one = party.id() == 1 ? ~Word{0} : 0;
    const Word *m = slice.opened, *l = slice.masks;
    ForEachProduct(slice, pairs, [&](size_t a, size_t b, size_t product) {
      slice.products[product] ^= (m[a] & m[b] & one) ^ (m[a] & l[b]) ^ (m[b] & l[a]);
    });
    for (int p = 0; p < pairs; ++p) {
      for (size_t w = 0; w < words; ++w) {
        slice.less[p * words + w] =
            slice.less[(2 * p + 1) * words + w] ^ slice.products[p * words + w];
      }
    }
    std::copy_n(&slice.products[pairs * words], (pairs - 1) * words, &slice.equal[words]);
    if (groups % 2 == 0) return;
    std::copy_n(&slice.less[(groups - 1) * words], words, &slice.less[pairs * words]);
    std::copy_n(&slice.equal[(groups - 1) * words], words, &slice.equal[pairs * words]);
  }

  // Calls work with the positions of two opened words and of their product.
  template <typename Work>
  static void ForEachProduct(const Slice& slice, int pairs, const Work& work) {
    const size_t words = slice.words, uppers = pairs * words;
    for (size_t i = 0; i < uppers; ++i) work(i, uppers + i, i);
    for (size_t i = words; i < uppers; ++i) work(i, 2 * uppers + i - words, uppers + i - words);
  }

  const int bits_;
  const Word offset_;
  const bool negated_;
  const Share& x_;
};

}  // namespace

ProtocolCost IsNegative::Cost(size_t size) const {
  int dealt = TablePlanes(bits), swapped = 1;
  for (int level = 0; level < Levels(bits); ++level) {
    dealt += ProductPlanes(GroupsAt(bits, level) / 2);
    swapped += OpenedPlanes(GroupsAt(bits, level) / 2);
  }
  const auto plane = static_cast<int64_t>(PackedBytes(size, 1));
  return {
      .dealt_bytes = dealt * plane,
      .swapped_bytes = swapped * plane,
      .rounds = Levels(bits) + 1,
      .scratch_bytes = static_cast<int64_t>(StatePlanes(bits) * PlaneWords(size) * sizeof(Word))};
}

std::unique_ptr<Protocol> IsNegative::Start(const Share& x) const {
  return std::make_unique<Comparing>(*this, x);
}

}  // namespace tercet::mpc
