// Functions that are a table in the middle and a straight line on either side, or that repeat.
#include <numbers>

#include "graph/math/functions.h"

namespace tercet::graph {
namespace {

using Function = std::function<double(double)>;

// A constant, or x itself.
struct Tail {
  double level = 0;
  bool is_x = false;
};

struct Saturating {
  Function f;
  double reach;  // Beyond this on either side, f is within about 3e-5 of its tail.
  Tail left, right;
  bool mirrors = false;  // Whether f(x) = x + f(-x).
};

// A central difference errs by h^2 / 6 of the third derivative, which is 1e-8 at h = 2^-12.
Function Slope(Function f) {
  return [f = std::move(f)](double x) { return (f(x + 0x1p-12) - f(x - 0x1p-12)) * 0x1p11; };
}

// A table errs by about 2^-15 itself, so a coarser scale than 14 would add to that, and a finer one
// than 20 would only widen its ring.
int TableScale(const Builder& b) { return std::clamp(b.format().scale, 14, 20); }

std::optional<Value> ByTree(Builder& b, const Value& x, const Saturating& s) {
  // A table and its rescale beside two signs, and the choice among the three parts.
  constexpr Effort kByTable{.rounds = 2, .swapped_bits = 180, .dealt_bits = 1200};
  constexpr double kOverlap = 4, kTolerance = 5e-5;
  if (!b.may_walk()) return std::nullopt;
  const double edge = s.reach + kOverlap, bound = b.Bound(x);
  Course course{.scale = TableScale(b), .absolute = kTolerance, .relative = kTolerance};
  const auto add_tail = [&](double low, double high, Tail t) {
    course.stretches.push_back({low, high, [t](double v) { return t.is_x ? v : t.level; }, true});
    course.bound = std::max(course.bound, t.is_x ? bound : std::abs(t.level));
  };
  add_tail(-INFINITY, -s.reach, s.left);
  add_tail(s.reach, INFINITY, s.right);
  course.stretches.push_back({-edge, edge, s.f});
  const double span = std::min(edge, bound);
  for (double part = -1; part <= 1; part += 0x1p-6)
    course.bound = std::max(course.bound, 1.01 * std::abs(s.f(part * span)) + kTolerance);
  return b.Walk(x, course, kByTable);
}

Value ByTable(Builder& b, const Value& x, const Saturating& s) {
  const Value zero = b.Scalar(0, x.type());
  // Whole parts are enough to tell the tails from the table. They err by up to 1.5, so one that
  // passes the edge, by 1 at least, is of an x past the reach, and one that does not is of an x in
  // the span.
  const double edge = std::ceil(s.reach + 0.5), span = edge + 1.5, bound = b.Bound(x);
  Value y;
  if (bound <= span) {
    y = b.Table(x, {s.f, -std::max(bound, 1.0), std::max(bound, 1.0), TableScale(b)});
  } else {
    const Value whole = b.AtScale(x, 0);
    const Value past_left = b.Below(b.Scalar(-edge - 1), whole),
                right = b.Below(b.Scalar(edge), whole);
    const Value middle =
        b.Select(b.Xor(past_left, right), b.Table(x, {s.f, -span, span, TableScale(b)}), zero);
    const auto tail = [&](const Value& where, Tail t) {
      return t.is_x ? b.Select(where, x, zero) : b.Mul(where, b.Scalar(t.level, x.type()));
    };
    const Value left_tail = tail(b.Not(past_left), s.left), right_tail = tail(right, s.right);
    // Only one of the three is ever not zero.
    const double largest = std::max({b.Bound(middle), b.Bound(left_tail), b.Bound(right_tail)});
    const ScopedFormat narrow(b, b.format().Within(largest));
    y = b.Add(b.Add(middle, left_tail), right_tail);
  }
  return y;
}

// max(x, 0) + f(-|x|), whose table is half as long and far lower. The identity holds for either
// sign, so a rough one will do. The two signs wait for each other, which ByTable's do not.
Value ByMirror(Builder& b, const Value& x, const Saturating& s) {
  constexpr int kQuarters = 2;
  constexpr double kQuarter = 0.25, kError = 1.5 * kQuarter;
  const double edge = std::ceil((s.reach + kError) / kQuarter) * kQuarter,
               span = edge - kQuarter + kError;
  const Value zero = b.Scalar(0, x.type());
  const Value positive = b.Select(b.Below(zero, b.Coarse(x, kQuarters)), x, zero);
  Value rest;
  {
    const ScopedFormat proved(b, Format::Proved(x.secret()->scale, b.Bound(x)));
    const Value distance = b.Sub(positive, b.Sub(x, positive));
    const Curve curve{.f = [&s](double v) { return s.f(-v); },
                      .low = -kError,
                      .high = span,
                      .scale = TableScale(b),
                      .tolerance = 3.5e-5,
                      .stretched = true};
    rest = b.Select(b.Below(b.AtScale(distance, kQuarters), b.Scalar(edge)),
                    b.Table(distance, curve), zero);
  }
  const ScopedFormat narrow(b, b.format().Within(std::max(b.Bound(x), span + b.Bound(rest))));
  return b.Add(positive, rest);
}

Value OnSecret(Builder& b, const Value& given, const Saturating& s) {
  const Value x = b.Widened(Builder::WithoutMask(given), 2);
  const std::optional<Value> walked = ByTree(b, x, s);
  const bool by_mirror = s.mirrors && b.saves_bytes(x) && b.Bound(x) > 2 * s.reach;
  const Value y = walked ? *walked : by_mirror ? ByMirror(b, x, s) : ByTable(b, x, s);
  return given.mask() == nullptr ? y : b.Select(given.mask()->where, b.Scalar(s.left.level), y);
}

Value Apply(Builder& b, const Value& x, const Saturating& s) {
  const auto on_public = [&s](double v) {
    const Tail& tail = v < 0 ? s.left : s.right;
    // Beyond 40 each is within e^-40 of its tail, which is below a double's precision.
    return std::abs(v) > 40 ? (tail.is_x ? v : tail.level) : s.f(v);
  };
  const Value y =
      x.is_public() ? b.Map(x, x.type(), on_public) : OnSecret(b, Builder::Untracked(x), s);
  return b.Derive(y, x, [&b, x, s](const Value& g, int) {
    return b.Mul(
        g, Apply(b, x,
                 {Slope(s.f), s.reach + 1, {s.left.is_x ? 1.0 : 0.0}, {s.right.is_x ? 1.0 : 0.0}}));
  });
}

double Logistic(double x) { return 1 / (1 + std::exp(-x)); }
double LogOnePlusExp(double x) { return std::log1p(std::exp(x)); }

constexpr Tail kX{.is_x = true};

Saturating Mirroring(Function f, double reach) { return {std::move(f), reach, {0}, kX, true}; }

Value Wave(Builder& b, const Value& x, double phase) {
  constexpr double kTurn = 2 * std::numbers::pi;
  const Value y = b.Table(x, {[=](double turns) { return std::sin(kTurn * (turns + phase)); }, 0, 1,
                              TableScale(b), 5e-5, kTurn});
  return b.Derive(
      y, x, [&b, x, phase](const Value& g, int) { return b.Mul(g, Wave(b, x, phase + 0.25)); });
}

}  // namespace

// The reaches: erfc(3) = 2.2e-5, 1 - tanh(5.5) = 3.3e-5, e^-10.5 = 2.8e-5 for the logistic function
// and Softplus, 4.5 * Phi(-4.5) = 1.5e-5 for GELU, and 13.5 * e^-13.5 = 1.9e-5 for SiLU and Mish.

Value Erf(Builder& b, const Value& x) {
  return Apply(b, x, {[](double v) { return std::erf(v); }, 3, {-1}, {1}});
}

Value Tanh(Builder& b, const Value& x) {
  return Apply(b, x, {[](double v) { return std::tanh(v); }, 5.5, {-1}, {1}});
}

Value Sigmoid(Builder& b, const Value& x) { return Apply(b, x, {Logistic, 10.5, {0}, {1}}); }

Value Gelu(Builder& b, const Value& x) {
  const auto f = [](double v) { return v * std::erfc(-v / std::numbers::sqrt2) / 2; };
  return Apply(b, x, Mirroring(f, 4.5));
}

Value GeluTanh(Builder& b, const Value& x) {
  const auto f = [](double v) {
    return v * Logistic(2 * std::sqrt(2 / std::numbers::pi) * (v + 0.044715 * v * v * v));
  };
  return Apply(b, x, Mirroring(f, 4.5));
}

Value Silu(Builder& b, const Value& x) {
  return Apply(b, x, Mirroring([](double v) { return v * Logistic(v); }, 13.5));
}

Value Softplus(Builder& b, const Value& x) { return Apply(b, x, Mirroring(LogOnePlusExp, 10.5)); }

Value Mish(Builder& b, const Value& x) {
  return Apply(b, x, {[](double v) { return v * std::tanh(LogOnePlusExp(v)); }, 13.5, {0}, kX});
}

Value Sin(Builder& b, const Value& x) { return Wave(b, x, 0); }
Value Cos(Builder& b, const Value& x) { return Wave(b, x, 0.25); }

Value Smooth(Builder& b, const Value& x, const Function& f, double low, double high) {
  const double margin = (high - low) * 0x1p-11;  // For an argument that was rounded past an end.
  const Value y = b.Table(x, {f, low - margin, high + margin, TableScale(b)});
  return b.Derive(y, x, [&b, x, f, low, high](const Value& g, int) {
    return b.Mul(g, Smooth(b, x, Slope(f), low, high));
  });
}

}  // namespace tercet::graph
