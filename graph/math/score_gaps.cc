#include "graph/math/score_gaps.h"

#include "graph/math/magnitude.h"
#include "graph/math/reductions.h"

namespace tercet::graph {
namespace {

// The top is found among quarters, which lie within 1.5 of them of their scores. So a row's largest
// term lies between exp(-0.375) and exp(0.375).
constexpr int kTopScale = 2;
constexpr double kLargestGap = 0.375;
constexpr double kLargestTerm = 1.46, kSmallestTotal = 0.68;
// What is dropped lies below exp(-cutoff + 0.5), so with this on top of log(count) it stays below
// exp(0.5 + 0.375 - 10.8) = 5e-5 of the total.
constexpr double kMarginOfCutoff = 10.8;
// A masked score lies this far below every other, which is past any cutoff.
constexpr double kMaskedGap = 64;
// The same again, for the errors that all terms may have alike.
constexpr double kErrorOfTotal = 3e-5;
// A table errs this much only at its top, and by less the smaller the term.
constexpr double kErrorOfTable = 5e-5;
// A mask's depth has to fit an integer.
constexpr double kLargestScore = 0x1p34;
// With 17 significant bits at the largest total.
constexpr int kBitsOfInverse = 19;
// A reciprocal leaves room for 1 / unit, so a finer total than this would cost it digits.
constexpr int kScaleOfTotal = 20;

// A table and its rescale beside a sign; a magnitude, its table and their product.
constexpr Effort kExpByTable{.rounds = 2, .swapped_bits = 150, .dealt_bits = 800};
constexpr Effort kInverseByTable{.rounds = 12, .swapped_bits = 900, .dealt_bits = 4000};

// The flags as 0 and `depth`, ready to be taken from x. An integer, since a float this low would be
// a mask itself.
Value Depths(Builder& b, const Value& flags, double depth, const Value& x) {
  const Value wide = b.Widened(b.Cast(flags, DataType::kInt64), x.secret()->bits);
  return b.Widened(b.Mul(wide, b.Scalar(depth, DataType::kInt64)), x.secret()->bits);
}

bool IsPubliclyMaskedThroughout(const Value& scores) {
  const Value::Mask* mask = scores.mask();
  return mask != nullptr && mask->where.is_public() &&
         std::ranges::count(mask->where.tensor().values(), 0) == 0;
}

}  // namespace

std::optional<ScoreGaps> ScoreGaps::Of(Builder& b, const Value& scores, int axis) {
  if (!(b.saves_rounds() || b.saves_bytes(scores)) || scores.is_ordered_float())
    return std::nullopt;
  // The result is then a constant, which a quartet's products would round.
  if (b.for_quartet() && IsPubliclyMaskedThroughout(scores)) return std::nullopt;
  Value x = b.Widened(Builder::WithoutMask(scores), 2);
  if (x.secret()->scale < kTopScale) x = b.AtScale(x, kTopScale);
  const Value::Mask* mask = scores.mask();
  const int scale = x.secret()->scale;
  const double bound = b.Bound(x), depth = std::ceil(2 * bound + kMaskedGap);
  const double reach = 2 * bound + (mask != nullptr ? 2 * depth : 0) + 1;
  const int bits = WidthOf(reach, scale);
  if (!b.ok() || bits >= kRingBits || bound > kLargestScore) return std::nullopt;
  x = b.Widened(x, bits);

  ScoreGaps result(b, axis);
  const ScopedFormat proved(b, Format::Proved(scale, reach));
  if (mask != nullptr) x = b.Sub(x, Depths(b, mask->where, depth, x));
  result.top_ = b.Widened(ReduceMax(b, b.Coarse(x, kTopScale), axis), bits - scale + kTopScale);
  Value shift = result.top_;
  if (mask != nullptr) {
    Shape shape = mask->where.shape();
    shape.insert(shape.begin(), x.rank() - shape.size(), 1);
    const Value all_masked = ReduceMin(b, b.Reshape(mask->where, shape), axis);
    shift = b.Add(shift, Depths(b, all_masked, depth, x));
    // In float32 a finite fill swallows the scores, so such a row comes out uniform.
    if (!std::isinf(mask->fill)) result.uniform_rows_ = all_masked;
  }
  result.gaps_ = b.Sub(x, shift);
  return result;
}

double ScoreGaps::largest_total() const { return kLargestTerm * count(); }

Value ScoreGaps::Terms(int scale) const {
  Builder& b = *b_;
  const double cutoff = std::ceil(std::log(count()) + kMarginOfCutoff);
  const auto exp = [](double v) { return std::exp(v); };
  const ScopedFormat proved(b, Format::Proved(scale, kLargestTerm));
  std::optional<Value> terms =
      b.Walk(gaps_,
             {{Course::Level(-INFINITY, -cutoff, 0), {-2 * cutoff, kLargestGap, exp}},
              scale,
              kLargestTerm,
              kErrorOfTotal / count(),
              kErrorOfTotal},
             kExpByTable);
  if (!terms) {
    // Whole parts err by up to 1.5.
    const Value counts = b.Below(b.Scalar(-cutoff - 1), b.AtScale(gaps_, 0));
    const int table_scale = std::clamp(13 + std::ilogb(count()), scale, 27);
    const Value table = b.Table(gaps_, {.f = exp,
                                        .low = -cutoff - 1.5,
                                        .high = kLargestGap,
                                        .scale = table_scale,
                                        .tolerance = kErrorOfTable,
                                        .stretched = true});
    if (b.saves_rounds()) terms = b.Gate(counts, table, scale, kLargestTerm);
    if (!terms) terms = b.Select(counts, table, b.Scalar(0));
  }
  return uniform_rows_ ? b.Add(*terms, b.Cast(*uniform_rows_, terms->type())) : *terms;
}

Value ScoreGaps::Total(const Value& terms) const {
  // From the very terms that are used, so that their rounding cancels.
  const Value masked = b_->Widened(terms, 2);
  const ScopedFormat proved(*b_, Format::Proved(masked.secret()->scale, largest_total()));
  return b_->Sum(masked, axis_);
}

Value ScoreGaps::Inverse(const Value& total) const {
  Builder& b = *b_;
  const int scale = kBitsOfInverse + std::ilogb(count());
  const double bound = kTableMargin / kSmallestTotal;
  const Course course{{{kSmallestTotal, INFINITY, [](double v) { return 1 / v; }}},
                      scale,
                      bound,
                      std::ldexp(1, -scale),
                      1.5e-5};
  if (std::optional<Value> walked = b.Walk(total, course, kInverseByTable)) return *walked;
  const Value masked = b.Widened(total, 2);
  const Value rounded = b.AtScale(masked, std::min(masked.secret()->scale, kScaleOfTotal));
  const ScopedFormat proved(b, Format::Proved(kScaleOfTotal, b.Bound(rounded)));
  const Value inverse = PreciseReciprocal(b, b.Max(rounded, b.Scalar(kSmallestTotal)));
  return b.AtScale(b.Promise(inverse, bound), scale);
}

}  // namespace tercet::graph
