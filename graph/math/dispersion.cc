#include "graph/math/dispersion.h"

#include "graph/math/magnitude.h"

namespace tercet::graph {
namespace {

// Two sums of squares, a magnitude, its table and their product.
constexpr Effort kByMagnitude{.rounds = 16};
constexpr double kErrorOfInverse = 1.5e-5;
// The tree's coefficients are some bits finer than its result, and have to fit a word.
constexpr int kWidestInverse = 57;
constexpr int kLeastSignificantBits = 15;
// The least variance that is not taken for noise, as a part of the largest that is.
constexpr double kOverlapOfNoise = 0.75;

}  // namespace

std::optional<Dispersion> DispersionByTree(Builder& b, const Value& x, int axis, double epsilon,
                                           bool centre, double result_bound) {
  if (!b.may_walk()) return std::nullopt;
  const int scale = x.secret()->scale;
  const auto count = static_cast<double>(x.dim(axis));
  const double bound = b.Bound(x), noise = std::pow(std::ldexp(kNoiseUnits, -scale), 2);
  const auto inverse_root = [epsilon](double v) { return 1 / std::sqrt(v + epsilon); };
  const double most = kTableMargin * inverse_root(kOverlapOfNoise * noise);
  const int inverse_scale =
      std::min(kRingBits - WidthOf(result_bound, scale), kWidestInverse - WidthOf(most, 0));
  if (std::ldexp(inverse_root(bound * bound), inverse_scale) < 1 << kLeastSignificantBits ||
      WidthOf(2 * bound * count, scale) > kRingBits) {
    return std::nullopt;
  }
  const Course course{
      {Course::Level(0, noise, 0), {kOverlapOfNoise * noise, INFINITY, inverse_root}},
      inverse_scale,
      most,
      std::ldexp(1, -inverse_scale),
      kErrorOfInverse};

  // The wide form comes a round after the narrow one, in time for the product with the inverse.
  const Value wide = b.Extended(x, 64);
  if (!centre) {
    const std::optional<Value> inverse = b.WalkSquares(x, axis, std::nullopt, course, kByMagnitude);
    return inverse ? std::optional(Dispersion{wide, *inverse}) : std::nullopt;
  }
  // Where a row's sum fits the format, it need not wait for the wide form either.
  const double room = Encoding{scale, std::min(x.secret()->bits, kRingBits)}.limit();
  const bool narrows = b.may_narrow() && room >= b.format().limit && room < bound * count;
  std::optional<Value> total, inverse, mean;
  Value deviations;
  {
    const ScopedFormat proved(b, Format::Proved(scale, bound * count));
    total = b.Sum(wide, axis);
    b.set_format(Format::Proved(scale, room));
    inverse = b.WalkSquares(x, axis, narrows ? b.Sum(x, axis) : *total, course, kByMagnitude);
    mean = b.Gate(*total, b.Scalar(1 / count, DataType::kFloat64), scale, bound);
    if (!inverse || !mean) return std::nullopt;
    b.set_format(Format::Proved(scale, 2 * bound));
    deviations = b.Sub(wide, b.Widened(*mean, 64));
  }
  if (narrows) b.RaiseOutside(*total, -room, room, Cause::kScreen);
  return Dispersion{deviations, *inverse};
}

}  // namespace tercet::graph
