#include "mpc/product_kernel.h"

#include <algorithm>
#include <type_traits>

#include "mpc/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "mpc/product_kernel.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tercet::mpc::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

// A packed block of this depth stays in the L2 cache, and a tile's rows in L1.
constexpr int64_t kBlockDepth = 256;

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
    low = hn::Add(low, hn::MulEven(a_halves, b_halves));
    cross = hn::Add(cross, hn::Mul(a_halves, hn::Shuffle2301(b_halves)));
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
  static constexpr int kRows = kSplitMultiply ? 5 : HWY_TARGET <= HWY_AVX3 ? 8 : 4;
  static constexpr int kVectors = kSplitMultiply ? 1 : 2;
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

template <typename T>
HWY_INLINE T PairTerms(const T* values, int64_t stride, int64_t pairs) {
  T sum = 0;
  if constexpr (kPairsTerms<T>) {
    for (int64_t i = 0; i < pairs; ++i)
      sum += values[2 * i * stride] * values[(2 * i + 1) * stride];
  }
  return sum;
}

template <typename T>
HWY_INLINE void MultiplyBlockOf(const GatheredProduct<T>& product, const Block& block) {
  constexpr int kRows = Tile<T>::kRows, kColumns = Tile<T>::kColumns;
  const int64_t depth = std::ssize(product.depth_offsets);
  const int64_t panels = (block.columns + kColumns - 1) / kColumns;
  int64_t source[kBlockColumns] = {}, target[kBlockColumns];
  product.locate(block.first_column, block.columns, source, target);
  Words storage(panels * kColumns * std::min(depth, kBlockDepth));
  T* const packed = reinterpret_cast<T*>(storage.data());
  T column_terms[kBlockColumns];

  for (int64_t start = 0; start < depth; start += kBlockDepth) {
    const int64_t size = std::min(kBlockDepth, depth - start), pairs = size / 2;
    for (int64_t p = 0; p < panels; ++p) {
      T* panel = packed + p * size * kColumns;
      int64_t from[kColumns];
      std::copy_n(source + p * kColumns, kColumns, from);
      for (int64_t i = 0; i < size; ++i) {
        const T* row = product.right + product.depth_offsets[start + i];
        for (int c = 0; c < kColumns; ++c) panel[i * kColumns + c] = row[from[c]];
      }
      for (int c = 0; c < kColumns; ++c) {
        column_terms[p * kColumns + c] = PairTerms(panel + c, kColumns, pairs);
      }
    }
    for (int64_t row = block.first_row; row < block.first_row + block.rows; row += kRows) {
      const int64_t rows = std::min<int64_t>(kRows, block.first_row + block.rows - row);
      const T* left = product.left + row * depth + start;
      T row_terms[kRows];
      for (int r = 0; r < rows; ++r) row_terms[r] = PairTerms(left + r * depth, 1, pairs);
      for (int64_t p = 0; p < panels; ++p) {
        const T* panel = packed + p * size * kColumns;
        HWY_ALIGN T tile[kRows * kColumns];
        MultiplyRows(rows, left, depth, panel, pairs, tile);
        const int64_t columns = std::min<int64_t>(kColumns, block.columns - p * kColumns);
        for (int r = 0; r < rows; ++r) {
          T* out = product.out + (row + r) * product.out_row_stride;
          for (int c = 0; c < columns; ++c) {
            T sum = tile[r * kColumns + c] - row_terms[r] - column_terms[p * kColumns + c];
            if (size % 2 != 0) sum += left[r * depth + size - 1] * panel[(size - 1) * kColumns + c];
            T& element = out[target[p * kColumns + c]];
            element = start == 0 ? sum : element + sum;
          }
        }
      }
    }
  }
}

template <typename T>
HWY_INLINE T DotOf(const T* a, const T* b, int64_t size) {
  constexpr int kLanes = Tile<T>::kLanes;
  const Tag<T> d;
  Accumulator<T> sums = {};
  int64_t i = 0;
  for (; i + kLanes <= size; i += kLanes) sums.Add(hn::LoadU(d, a + i), hn::LoadU(d, b + i));
  T sum = hn::GetLane(hn::SumOfLanes(d, sums.Total()));
  for (; i < size; ++i) sum += a[i] * b[i];
  return sum;
}

void WordBlock(const GatheredProduct<Word>& p, const Block& block) { MultiplyBlockOf(p, block); }
void DoubleBlock(const GatheredProduct<double>& p, const Block& block) {
  MultiplyBlockOf(p, block);
}
Word WordDot(const Word* a, const Word* b, int64_t size) { return DotOf(a, b, size); }
double DoubleDot(const double* a, const double* b, int64_t size) { return DotOf(a, b, size); }

}  // namespace tercet::mpc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercet::mpc {

HWY_EXPORT(WordBlock);
HWY_EXPORT(DoubleBlock);
HWY_EXPORT(WordDot);
HWY_EXPORT(DoubleDot);

void MultiplyBlock(const GatheredProduct<Word>& product, const Block& block) {
  HWY_DYNAMIC_DISPATCH(WordBlock)(product, block);
}
void MultiplyBlock(const GatheredProduct<double>& product, const Block& block) {
  HWY_DYNAMIC_DISPATCH(DoubleBlock)(product, block);
}
Word Dot(const Word* a, const Word* b, int64_t size) {
  return HWY_DYNAMIC_DISPATCH(WordDot)(a, b, size);
}
double Dot(const double* a, const double* b, int64_t size) {
  return HWY_DYNAMIC_DISPATCH(DoubleDot)(a, b, size);
}

}  // namespace tercet::mpc
#endif
