// The register tile of the matrix product, and the packed panels that it reads. Highway includes
// this once for each instruction set, hence the guard that toggles.
#if defined(TERCET_PRODUCT_TILE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TERCET_PRODUCT_TILE_INL_H
#undef TERCET_PRODUCT_TILE_INL_H
#else
#define TERCET_PRODUCT_TILE_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <type_traits>

#include "mpc/product_kernel.h"

HWY_BEFORE_NAMESPACE();
namespace tercet::mpc::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

// At this depth a packed block and a band of rows stay in the L2 cache, and one panel in L1.
constexpr int64_t kBlockDepth = 256;
constexpr int64_t kBandRows = 32;
// The rows of each of Strassen's products, which is enough to pay for fetching its panels.
constexpr int64_t kStrassenRows = 16;

template <typename T>
using Tag = hn::CappedTag<T, 8>;
template <typename T>
using Vector = hn::Vec<Tag<T>>;

// A running sum of products.
template <typename T>
struct Accumulator {
  HWY_INLINE void Add(Vector<T> a, Vector<T> b) {
    if constexpr (std::is_same_v<T, double>) {
      sum = hn::MulAdd(a, b, sum);
    } else {
      sum = hn::Add(sum, hn::Mul(a, b));
    }
  }
  HWY_INLINE Vector<T> Total() const { return sum; }

  Vector<T> sum;
};

#if HWY_TARGET == HWY_AVX2
// AVX2 has no 64-bit multiply. One instruction gives the product of the low halves and one both
// cross terms, which are summed apart and shifted into place only at the end.
template <>
struct Accumulator<Word> {
  using Halves = hn::Repartition<uint32_t, Tag<Word>>;

  HWY_INLINE void Add(Vector<Word> a, Vector<Word> b) {
    const auto a_halves = hn::BitCast(Halves(), a), b_halves = hn::BitCast(Halves(), b);
    // Spelled out, since GCC otherwise reorders the sums, copies them and runs out of registers.
    asm volatile("vpaddq %1, %0, %0" : "+x"(low.raw) : "x"(hn::MulEven(a_halves, b_halves).raw));
    asm volatile("vpaddd %1, %0, %0"
                 : "+x"(cross.raw)
                 : "x"(hn::Mul(a_halves, hn::Shuffle2301(b_halves)).raw));
  }
  HWY_INLINE Vector<Word> Total() const {
    const auto both = hn::BitCast(Tag<Word>(), hn::Add(cross, hn::Shuffle2301(cross)));
    return hn::Add(low, hn::ShiftLeft<32>(both));
  }

  Vector<Word> low;
  hn::Vec<Halves> cross;
};
#endif

// The sums that a tile keeps in registers.
template <typename T>
struct Tile {
  static constexpr bool kSplitMultiply = HWY_TARGET == HWY_AVX2 && std::is_same_v<T, Word>;
  static constexpr int kRows = kSplitMultiply ? 2 : HWY_TARGET <= HWY_AVX3 ? 8 : 4;
  static constexpr int kVectors = 2;
  static constexpr int kLanes = hn::MaxLanes(Tag<T>());
  static constexpr int kColumns = kVectors * kLanes;
  static_assert(kWidestPanel % kColumns == 0);
};

// Words use Winograd's identity, which is exact in a ring and halves the multiplications:
//   a0 b0 + a1 b1 = (a0 + b1)(a1 + b0) - a0 a1 - b0 b1
// The last two terms are summed once for each row and column.
template <typename T>
constexpr bool kPairsTerms = std::is_same_v<T, Word>;

template <typename T, int kRows>
HWY_NOINLINE void MultiplyTile(const T* left, int64_t stride, const T* panel, int64_t pairs,
                               T* tile) {
  using Shape = Tile<T>;
  const Tag<T> d;
  Accumulator<T> sums[kRows][Shape::kVectors] = {};

  for (int64_t pair = 0; pair < pairs; ++pair, left += 2, panel += 2 * Shape::kColumns) {
#pragma GCC unroll 8
    for (int row = 0; row < kRows; ++row) {
      const auto a0 = hn::Set(d, left[row * stride]), a1 = hn::Set(d, left[row * stride + 1]);
#pragma GCC unroll 8
      for (int v = 0; v < Shape::kVectors; ++v) {
        const auto b0 = hn::Load(d, panel + v * Shape::kLanes);
        const auto b1 = hn::Load(d, panel + v * Shape::kLanes + Shape::kColumns);
        if constexpr (kPairsTerms<T>) {
          sums[row][v].Add(hn::Add(a0, b1), hn::Add(a1, b0));
        } else {
          sums[row][v].Add(a0, b0);
          sums[row][v].Add(a1, b1);
        }
      }
    }
  }
#pragma GCC unroll 8
  for (int row = 0; row < kRows; ++row) {
#pragma GCC unroll 8
    for (int v = 0; v < Shape::kVectors; ++v) {
      hn::Store(sums[row][v].Total(), d, tile + row * Shape::kColumns + v * Shape::kLanes);
    }
  }
}

template <typename T, int kRows = Tile<T>::kRows>
HWY_INLINE void MultiplyRows(int64_t rows, const T* left, int64_t stride, const T* panel,
                             int64_t pairs, T* tile) {
  if constexpr (kRows > 1) {
    if (rows < kRows) return MultiplyRows<T, kRows - 1>(rows, left, stride, panel, pairs, tile);
  }
  MultiplyTile<T, kRows>(left, stride, panel, pairs, tile);
}

// The sum of a0 a1 along a row.
template <typename T>
HWY_INLINE T RowTerm(const T* row, int64_t pairs) {
  T sum = 0;
  if constexpr (kPairsTerms<T>) {
    int64_t i = 0;
#if HWY_TARGET != HWY_SCALAR
    const Tag<T> d;
    Accumulator<T> sums = {};
    for (; i + Tile<T>::kLanes <= pairs; i += Tile<T>::kLanes) {
      const auto first = hn::LoadU(d, row + 2 * i),
                 second = hn::LoadU(d, row + 2 * i + Tile<T>::kLanes);
      sums.Add(hn::InterleaveLower(d, first, second), hn::InterleaveUpper(d, first, second));
    }
    sum = hn::GetLane(hn::SumOfLanes(d, sums.Total()));
#endif
    for (; i < pairs; ++i) sum += row[2 * i] * row[2 * i + 1];
  }
  return sum;
}

// Copies a tile's width of columns, so that the kernel reads them in order.
template <typename T>
HWY_INLINE void PackPanel(const T* right, std::span<const int64_t> depth_offsets,
                          const int64_t* source, T* out) {
  constexpr int kColumns = Tile<T>::kColumns;
  int64_t from[kColumns];
  std::copy_n(source, kColumns, from);
  bool adjacent = true;
  for (int c = 0; c < kColumns; ++c) adjacent &= from[c] == from[0] + c;
  for (const int64_t offset : depth_offsets) {
    if (adjacent) {
      hwy::CopyBytes<sizeof(T) * kColumns>(right + offset + from[0], out);
    } else {
      for (int c = 0; c < kColumns; ++c) out[c] = right[offset + from[c]];
    }
    out += kColumns;
  }
}

template <typename T>
struct Panel {
  static constexpr int kColumns = Tile<T>::kColumns;

  HWY_INLINE void Read(const T* packed, int64_t depth) {
    const Tag<T> d;
    values = packed;
    for (int c = 0; c < kColumns; c += Tile<T>::kLanes) {
      Accumulator<T> sum = {};
      for (int64_t i = 0; kPairsTerms<T> && i + 1 < depth; i += 2) {
        sum.Add(hn::Load(d, packed + i * kColumns + c),
                hn::Load(d, packed + (i + 1) * kColumns + c));
      }
      hn::StoreU(sum.Total(), d, terms + c);
    }
  }

  const T* values;
  T terms[kColumns];  // The sum of b0 b1 down each column.
};

// Up to kBandRows rows by one panel, into `band`.
template <typename T>
HWY_INLINE void MultiplyBand(const T* left, int64_t stride, int64_t rows, const T* row_terms,
                             const Panel<T>& panel, int64_t depth, T* band) {
  constexpr int kRows = Tile<T>::kRows, kColumns = Tile<T>::kColumns;
  const Tag<T> d;
  for (int64_t row = 0; row < rows; row += kRows) {
    MultiplyRows(rows - row, left + row * stride, stride, panel.values, depth / 2,
                 band + row * kColumns);
  }
  for (int64_t row = 0; row < rows; ++row) {
    for (int c = 0; c < kColumns; c += Tile<T>::kLanes) {
      auto sum = hn::Load(d, band + row * kColumns + c);
      sum = hn::Sub(sum, hn::Add(hn::Set(d, row_terms[row]), hn::LoadU(d, panel.terms + c)));
      if (depth % 2 != 0) {
        Accumulator<T> last = {};
        last.Add(hn::Set(d, left[row * stride + depth - 1]),
                 hn::Load(d, panel.values + (depth - 1) * kColumns + c));
        sum = hn::Add(sum, last.Total());
      }
      hn::Store(sum, d, band + row * kColumns + c);
    }
  }
}

template <typename T>
HWY_INLINE void StoreBand(const T* __restrict band, int64_t rows, int64_t columns,
                          const int64_t* target, bool adds, T* __restrict out, int64_t row_stride) {
  constexpr int kColumns = Tile<T>::kColumns;
  if (columns == kColumns && target[kColumns - 1] == target[0] + kColumns - 1) {
    for (int64_t row = 0; row < rows; ++row) {
      T* run = out + row * row_stride + target[0];
      for (int c = 0; c < kColumns; ++c) run[c] = band[row * kColumns + c] + (adds ? run[c] : 0);
    }
    return;
  }
  for (int64_t c = 0; c < columns; ++c) {
    T* element = out + target[c];
    for (int64_t row = 0; row < rows; ++row, element += row_stride) {
      *element = band[row * kColumns + c] + (adds ? *element : 0);
    }
  }
}

}  // namespace tercet::mpc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
