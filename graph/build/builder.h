// The vocabulary in which operators are written.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "graph/build/value.h"
#include "mpc/convolution.h"

namespace tercet::graph {

// Each call folds at once if its operands are public, and otherwise adds steps to a program, so
// the same operator code is the float reference and the private computation. The builder looks
// after number formats: a float result is promised to fit the current node's format, integers and
// booleans are exact, and products are rescaled only when something needs it, after any sums.
//
// Elementwise calls broadcast as NumPy does. A result is a float if an operand is, and otherwise
// has the first operand's type, with booleans counting as the integers 0 and 1. Axes may be
// negative. The first failure (mismatched shapes, a tensor over the size limit) is kept in
// status(); calls after it do no work and return placeholders.
class Builder {
 public:
  bool ok() const;
  const absl::Status& status() const;
  // Records an InvalidArgument failure, and returns a placeholder.
  Value Fail(std::string_view message);

  // Public values.
  Value Scalar(double value, DataType type = DataType::kFloat32);
  Value Filled(const Shape& shape, double value, DataType type = DataType::kFloat32);
  // Calls `element` with each row-major index, once the shape has passed the size limit.
  Value Generate(const Shape& shape, DataType type, const std::function<double(int64_t)>& element);

  // Layout. These send nothing, and Reshape does not even copy.
  Value Reshape(const Value& x, const Shape& shape);
  // Element (i, j, ...) is x's flat element offset + i * strides[0] + j * strides[1] + ...
  Value View(const Value& x, const Shape& shape, const Shape& strides, int64_t offset);
  Value Transpose(const Value& x, const std::vector<int64_t>& permutation);
  Value Broadcast(const Value& x, const Shape& shape);
  // `count` elements along the axis from `start`; `step` may be negative.
  Value Slice(const Value& x, int axis, int64_t start, int64_t count, int64_t step = 1);
  // Picks along the axis by public indices. The index -1 gives zeros.
  Value Take(const Value& x, int axis, const std::vector<int64_t>& indices);
  // The adjoint of Take: adds x's entry i along the axis into entry indices[i] of `size` zeros.
  Value Spread(const Value& x, int axis, const std::vector<int64_t>& indices, int64_t size);
  Value Concat(std::span<const Value> parts, int axis);

  // Arithmetic.
  Value Add(const Value& a, const Value& b);
  Value Sub(const Value& a, const Value& b);
  Value Neg(const Value& x);
  Value Mul(const Value& a, const Value& b);
  // [..., m, k] by [..., k, n], with broadcast batch axes. Both need two axes at least.
  Value MatMul(const Value& a, const Value& b);
  // [..., m, k] by [..., n, k]. The faster of the two: a weight in this layout is never copied.
  Value MatMulTransposed(const Value& a, const Value& b);
  // [batch, channels, space...] by [filters, channels / groups, kernel...], in 1 to 3 dimensions.
  Value Conv(const Value& x, const Value& filters, const mpc::ConvWindow& window, int64_t groups);
  // Keeps the axis, with size 1.
  Value Sum(const Value& x, int axis);
  Value CumSum(const Value& x, int axis);

  // Comparisons and logic, giving booleans. Equal costs two comparisons.
  Value Less(const Value& a, const Value& b);
  Value Equal(const Value& a, const Value& b);
  Value Not(const Value& x);
  Value And(const Value& a, const Value& b);
  Value Or(const Value& a, const Value& b);
  Value Xor(const Value& a, const Value& b);

  // Choices. All are exact.
  Value Select(const Value& condition, const Value& if_true, const Value& if_false);
  Value Max(const Value& a, const Value& b);
  Value Min(const Value& a, const Value& b);
  Value Relu(const Value& x);
  Value Abs(const Value& x);
  // Clamps between public limits, which makes whatever follows narrower and cheaper.
  Value Clip(const Value& x, double low, double high);

  // Adds a last axis of `size` int64 zeros with a 1 at `index`, which must lie in [0, size).
  Value OneHot(const Value& index, int64_t size);
  // Exact, in x's type.
  Value Floor(const Value& x);
  // As ONNX's Cast: floats truncate towards zero, and all but 0 is true.
  Value Cast(const Value& x, DataType type);
  // Promises |x| <= bound where mathematics guarantees it. `tercet check` verifies the promise.
  Value Promise(const Value& x, double bound);

};

}  // namespace tercet::graph
