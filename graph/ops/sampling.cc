// Sampling an image at secret positions.
#include "graph/ops/common.h"

namespace tercet::graph {
namespace {

// Mirrors the position into [low, low + span].
Value Mirror(Builder& b, const Value& position, double low, double span) {
  if (span == 0) return Times(b, position, 0);
  const Value offset = Plus(b, position, -low);
  const Value phase = b.Sub(offset, Times(b, b.Floor(Times(b, offset, 0.5 / span)), 2 * span));
  return Plus(b, b.Neg(b.Abs(Plus(b, phase, -span))), low + span);
}

// For coordinates [batch, points] in [-1, 1], the weight of each of an axis's pixels.
Value PixelWeights(Builder& b, Call& op, const Value& coordinates, int64_t pixels) {
  const auto size = static_cast<double>(pixels);
  const double span = op.Flag("align_corners") ? size - 1 : size;
  const std::string padding = op.String("padding_mode", "zeros");
  Value position = Plus(b, Times(b, coordinates, span / 2), (size - 1) / 2);
  if (padding == "reflection") position = Mirror(b, position, (size - 1 - span) / 2, span);
  position = padding == "zeros" ? b.Clip(position, -1, size) : b.Clip(position, 0, size - 1);

  // Slot i + 2 stands for pixel i, which leaves room for those just outside.
  const bool nearest = op.String("mode", "linear") == "nearest";
  const Value whole = nearest ? RoundToInteger(b, position) : b.Floor(position);
  const Value slots = b.OneHot(Plus(b, b.Cast(whole, DataType::kInt64), 2), pixels + 3);
  const Value at = b.Slice(slots, -1, 2, pixels);
  if (nearest) return at;
  const Value fraction = b.Reshape(b.Sub(position, whole), {position.dim(0), position.dim(1), 1});
  return b.Add(b.Mul(fraction, b.Sub(b.Slice(slots, -1, 1, pixels), at)), at);
}

Value GridSample(Builder& b, Call& op) {
  const Value& x = op.In(0);
  const Value& grid = op.In(1);
  if (!op.Require(x.rank() == 4 && grid.rank() == 4 && grid.dim(3) == 2,
                  "it needs images, and a grid of pairs")) {
    return {};
  }
  const int64_t batch = x.dim(0);
  const int64_t points = grid.dim(1) * grid.dim(2);
  const auto weights = [&](int coordinate, int64_t pixels) {
    return PixelWeights(b, op, b.Reshape(b.Slice(grid, 3, coordinate, 1), {batch, points}), pixels);
  };
  const Value rows = b.Reshape(x, {batch, x.dim(1) * x.dim(2), x.dim(3)});
  const Value columns = b.Reshape(b.MatMulTransposed(weights(0, x.dim(3)), rows),
                                  {batch, points, x.dim(1), x.dim(2)});
  const Value samples =
      b.MatMul(columns, b.Reshape(weights(1, x.dim(2)), {batch, points, x.dim(2), 1}));
  return b.Reshape(b.Transpose(samples, {0, 2, 1, 3}), {batch, x.dim(1), grid.dim(1), grid.dim(2)});
}

}  // namespace

OperatorFamily SamplingOperators() {
  return {"Sampling",
          {{"GridSample",
            GridSample,
            {kData, kData},
            "align_corners mode=linear|bilinear|nearest padding_mode=zeros|border|reflection",
            "Two spatial axes. Each point costs a pass over the image."}}};
}

}  // namespace tercet::graph
