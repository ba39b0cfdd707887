// The builder's comparisons, and its logic on booleans.
#include "graph/build/builder_internal.h"

namespace tercet::graph {
namespace {

constexpr DataType kBool = DataType::kBool;
// A rounded value this many units from another may well be equal to it.
constexpr double kRoundingUnits = 2;

}  // namespace

Value Builder::Less(const Value& a, const Value& b) { return Compare(a, b, true); }
Value Builder::Below(const Value& a, const Value& b) { return Compare(a, b, false); }

Value Builder::Compare(const Value& given_a, const Value& given_b, bool forgive_rounding) {
  if (Folds(given_a, given_b)) return Fold(given_a, given_b, kBool, std::less());
  const std::optional<Shape> shape = AdmitBroadcast(given_a, given_b);
  if (given_a.is_ordered_float() != given_b.is_ordered_float())
    AdmitNumbers(given_a), AdmitNumbers(given_b);
  if (!ok()) return Placeholder(given_a.shape(), kBool);
  if (given_a.type() == kBool && given_b.type() == kBool) return And(Not(given_a), given_b);
  if (given_b.mask() != nullptr) {
    return And(Not(given_b.mask()->where),
               Compare(given_a, WithoutMask(given_b), forgive_rounding));
  }
  if (given_a.mask() != nullptr) {
    const Value above_fill =
        given_b.is_public() ? Less(Scalar(given_a.mask()->fill), given_b) : Scalar(1, kBool);
    return Select(given_a.mask()->where, above_fill,
                  Compare(WithoutMask(given_a), given_b, forgive_rounding));
  }

  std::array sides = {Untracked(given_a), Untracked(given_b)};
  for (Value& side : sides) {
    if (!side.is_public()) side.secret_ = circuit_->Masked(*side.secret(), 2);
  }
  for (int i : {0, 1}) {
    if (!sides[i].is_public()) continue;
    // A constant beyond the secret's reach compares like one just beyond it.
    const Secret& other = *sides[1 - i].secret();
    const int scale = std::max(other.scale, IsFloat(sides[1 - i].type()) ? format_.scale : 1);
    const double reach = other.bound + std::ldexp(1 + kRoundingUnits, -other.scale);
    sides[i] = Map(sides[i], DataType::kInt64, [=](double v) {
      return std::isnan(v) ? (i == 0 ? reach : -reach) : std::clamp(v, -reach, reach);
    });
    sides[i] = Lift(sides[i], other.rounded ? other.scale : scale);
  }
  if (!ok()) return Placeholder(*shape, kBool);
  Operands x = {*sides[0].secret(), *sides[1].secret()};
  double noise = 0;
  for (const Secret& side : x) {
    if (forgive_rounding && side.rounded)
      noise = std::max(noise, std::ldexp(kRoundingUnits, -side.scale));
  }
  const double bound = x[0].bound + x[1].bound + noise;
  int scale = std::max(x[0].scale, x[1].scale);
  scale -= std::max(WidthOf(bound, scale) - 1 - kRingBits, 0);
  const int bits = WidthOf(bound, scale) - 1;
  for (Secret& side : x) {
    if (side.scale > scale) side = circuit_->AtScale(side, scale);
    side = circuit_->ValidAt(side, scale, bits);
  }
  const bool with_zero = UniformValue(given_b) == 0.0 && given_a.shape() == *shape;
  Secret difference = with_zero ? x[0] : Combine(x, sides[0], sides[1], -1);
  if (noise > 0) {
    difference = Combine({difference, circuit_->Constant({&noise, 1}, difference.scale)},
                         Placeholder(*shape, kBool), Placeholder({}, kBool), 1);
  }
  const int compared = WidthOf(bound, difference.scale) - 1;
  const SlotId slot = circuit_->Emit(mpc::IsNegative{compared}, {difference.slot},
                                     mpc::Form::kMasked, ElementCount(*shape));
  return MakeSecret({slot, 0, 1, 1}, *shape, kBool);
}

Value Builder::Equal(const Value& a, const Value& b) {
  if (Folds(a, b)) return Fold(a, b, kBool, std::equal_to());
  if (a.type() == kBool && b.type() == kBool) return Not(Xor(a, b));
  const Value below = Less(a, b), above = Less(b, a);
  return Not(Xor(below, above));
}

Value Builder::Not(const Value& x) { return Xor(x, Scalar(1, kBool)); }

Value Builder::Xor(const Value& given_a, const Value& given_b) {
  const Value a = Cast(given_a, kBool), b = Cast(given_b, kBool);
  if (Folds(a, b)) return Fold(a, b, kBool, std::not_equal_to());
  const std::optional<Shape> shape = AdmitBroadcast(a, b);
  if (!shape) return Placeholder(a.shape(), kBool);
  const Operands x = {circuit_->Masked(*Lift(a, 0).secret()),
                      circuit_->Masked(*Lift(b, 0).secret())};
  return MakeSecret({Combine(x, a, b, 1).slot, 0, 1, 1}, *shape, kBool);
}

Value Builder::And(const Value& a, const Value& b) {
  const Value left = Cast(a, kBool), right = Cast(b, kBool), no = Scalar(0, kBool);
  return right.is_public() ? Select(right, left, no) : Select(left, right, no);
}

Value Builder::Or(const Value& a, const Value& b) {
  const Value neither_a = Not(a), neither_b = Not(b);
  return Not(And(neither_a, neither_b));
}

}  // namespace tercet::graph
