#include "graph/math/by_tree.h"

#include "graph/math/domain.h"

namespace tercet::graph {
namespace {

// What docs/numbers.md lists for the loopback, less the rounds that shallow signs save.
constexpr Effort kExpBySquaring{.rounds = 5, .swapped_bits = 400, .dealt_bits = 1200};
constexpr Effort kFunctionOfMagnitude{.rounds = 5, .swapped_bits = 1100, .dealt_bits = 4000};
constexpr Effort kDivisionByMagnitude{.rounds = 11, .swapped_bits = 1400, .dealt_bits = 5000};

constexpr double kTreeError = 1.5e-5;
// Pow multiplies a logarithm by its exponent.
constexpr int kLogScale = 20;
constexpr int kBitsOfReciprocal = 17;

double UnitOf(const Value& x) { return std::ldexp(1, -x.secret()->scale); }

// To half a unit of the result, or to kTreeError of it.
Course InFormat(const Builder& b, std::vector<Course::Stretch> stretches, double bound) {
  const int scale = std::max(b.format().scale, 0);
  return {std::move(stretches), scale, bound, std::ldexp(0.5, -scale), kTreeError};
}

// The results' bound is proved, and may pass the format.
Value HeldToFormat(Builder& b, const Value& y) {
  const double limit = b.format().limit;
  b.RaiseOutside(y, -limit, limit, Cause::kRange);
  return b.Promise(b.Bound(y) > limit ? b.Widened(y, 2) : y, limit);
}

}  // namespace

std::optional<Value> ExpByTree(Builder& b, const Value& x, double lowest, double highest) {
  if (!b.may_walk() || x.mask() != nullptr) return std::nullopt;
  const auto exp = [](double v) { return std::exp(v); };
  return b.Walk(x,
                InFormat(b,
                         {Course::Level(-INFINITY, lowest, exp(lowest)),
                          {lowest, highest, exp},
                          Course::Level(highest, INFINITY, exp(highest))},
                         exp(highest) * (1 + kTreeError)),
                kExpBySquaring);
}

std::optional<Value> LogByTree(Builder& b, const Value& given) {
  if (!b.may_walk()) return std::nullopt;
  const Value x = b.Widened(given, 2);
  const double unit = UnitOf(x);
  const auto log = [](double v) { return std::log(v); };
  const double bound = std::max(std::abs(log(unit)), std::abs(log(b.Bound(x) + unit))) + 1;
  return b.Walk(x,
                {{Course::Level(-INFINITY, unit, log(unit)), {unit, INFINITY, log}},
                 kLogScale,
                 bound,
                 kTreeError},
                kFunctionOfMagnitude);
}

std::optional<Value> RootByTree(Builder& b, const Value& given, int sign) {
  if (!b.may_walk()) return std::nullopt;
  const Value x = b.Widened(given, 2);
  const double unit = UnitOf(x);
  const auto root = [sign](double v) { return sign > 0 ? std::sqrt(v) : 1 / std::sqrt(v); };
  const std::optional<Value> y =
      b.Walk(x,
             InFormat(b,
                      {Course::Level(-INFINITY, unit / 2, sign > 0 ? 0 : root(unit)),
                       {unit / 2, INFINITY, root}},
                      kTableMargin * root(sign > 0 ? b.Bound(x) : unit)),
             kFunctionOfMagnitude);
  return y ? std::optional(HeldToFormat(b, *y)) : std::nullopt;
}

std::optional<Value> DivideByTree(Builder& b, const Value& numerator, const Value& denominator) {
  if (!b.may_walk() || numerator.mask() != nullptr || numerator.is_ordered_float() ||
      !(b.Bound(numerator) < 0x1p60)) {
    return std::nullopt;
  }
  const Value x = b.Widened(denominator, 2);
  const double unit = UnitOf(x), bound = kTableMargin / unit;
  const int scale = kBitsOfReciprocal + std::ilogb(std::max(b.Bound(x), unit)) + 1;
  const auto inverse = [](double v) { return 1 / v; };
  const std::optional<Value> reciprocal = b.Walk(x,
                                                 {{{-INFINITY, -unit / 2, inverse},
                                                   Course::Level(-unit / 2, unit / 2, 1 / unit),
                                                   {unit / 2, INFINITY, inverse}},
                                                  scale,
                                                  bound,
                                                  std::ldexp(1, -scale),
                                                  kTreeError},
                                                 kDivisionByMagnitude);
  if (!reciprocal) return std::nullopt;
  const std::optional<Value> quotient =
      b.Gate(numerator, *reciprocal, b.format().scale, b.Bound(numerator) * bound);
  if (!quotient) return std::nullopt;
  return b.Cast(HeldToFormat(b, *quotient), RealType(numerator));
}

}  // namespace tercet::graph
