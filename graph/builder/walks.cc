// The builder's functions by mpc::Tree, which take no round but deal kilobytes for each element.
#include "graph/builder/builder_internal.h"

namespace tercet::graph {
namespace {

// No level of a tree's key is shorter.
constexpr int kLeastBitsOfALevel = 129;

}  // namespace

Value Builder::TreeResult(const Operation& operation, std::vector<SlotId> inputs,
                          const Course& course, int bits, const Shape& shape) {
  Secret result{
      .scale = course.scale, .bound = course.bound, .bits = bits, .rest_scale = course.scale};
  if (course.absolute > 0) result = WithRoundingError(result, 1, result.width());
  result.slot = circuit_->Emit(operation, std::move(inputs), mpc::Form::kSum, ElementCount(shape));
  return MakeSecret(result, shape, DataType::kFloat32);
}

std::optional<Value> Builder::Walk(const Value& x, const Course& course, const Effort& spared) {
  if (!may_walk() || x.is_public() || !AdmitNumbers(x)) return std::nullopt;
  const Prices& prices = *circuit_->prices();
  const double budget = prices.Of(spared, x.size());
  const Secret masked = circuit_->Masked(*x.secret(), 2);
  const int bits = masked.width();
  if (bits > masked.bits ||
      prices.Of(Effort{.dealt_bits = bits * kLeastBitsOfALevel}, x.size()) > budget)
    return std::nullopt;
  const std::optional<mpc::Tree> tree =
      FitTree(course, std::ldexp(1, -masked.scale), masked.bound, bits);
  if (!tree || prices.Of(*tree, x.size()) > budget) return std::nullopt;
  const Value y = TreeResult(*tree, {masked.slot}, course, tree->bits, x.shape());
  return IsFloat(x.type()) ? Cast(y, x.type()) : y;
}

std::optional<Value> Builder::WalkSquares(const Value& x, int axis,
                                          const std::optional<Value>& total, const Course& course,
                                          const Effort& spared) {
  const std::optional<int> at = AdmitAxis(x, axis);
  if (!may_walk() || !at || !AdmitNumbers(x)) return std::nullopt;
  const Secret masked = circuit_->Masked(*x.secret(), 2);
  mpc::TreeOfSquares squares{AxisOf(x.shape(), *at), masked.bits};
  std::vector inputs = {masked.slot};
  const auto count = static_cast<double>(squares.axis.size);
  if (total) {
    const Secret sums = circuit_->Masked(*total->secret(), 2);
    if (sums.scale != masked.scale || sums.bits < sums.width()) return std::nullopt;
    squares.total_bits = sums.bits;
    inputs.push_back(sums.slot);
  }
  const double unit = std::ldexp(1 / (total ? count * count : count), -2 * masked.scale);
  const double reach = masked.bound * masked.bound;
  const std::optional<mpc::Tree> tree = FitTree(course, unit, reach, WidthOf(reach / unit, 0));
  if (!tree || masked.bits < masked.width()) return std::nullopt;
  squares.tree = *tree;
  const Prices& prices = *circuit_->prices();
  if (!squares.IsWorkable() || prices.Of(squares, x.size()) > prices.Of(spared, x.size()))
    return std::nullopt;
  Shape shape = x.shape();
  shape[*at] = 1;
  return TreeResult(squares, std::move(inputs), course, tree->bits, shape);
}

}  // namespace tercet::graph
