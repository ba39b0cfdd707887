// A Fourier transform is a product with a public matrix, which sends nothing but its rescale.
#include <numbers>

#include "graph/ops/common.h"

namespace tercet::graph {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

// Along the last axis but one. The last holds the real part, and perhaps the imaginary one.
Value Fourier(Builder& b, Call& op, const Value& x, int64_t length, bool onesided, bool inverse) {
  const int64_t parts = x.dim(-1);
  const int64_t given = x.dim(-2);
  const int64_t bins = onesided ? length / 2 + 1 : length;
  op.Require(x.rank() >= 2 && (parts == 1 || parts == 2) && length > 0,
             "it needs real or complex numbers, and a positive length");
  op.Require(!(onesided && inverse), "a one-sided inverse is not supported");
  if (!op.CanList({bins, 2, given, parts})) return {};
  const Value matrix = b.Generate({bins * 2, given * parts}, x.type(), [&](int64_t i) {
    const int64_t row = i / (given * parts);
    const int64_t sample = i / parts % given;
    const int64_t quarters = i % parts - row % 2;
    const int64_t step = row / 2 * sample % length;
    const double angle = kTurn * ((inverse ? 1.0 : -1.0) * step / length + quarters / 4.0);
    return sample < length ? std::cos(angle) / (inverse ? length : 1) : 0;
  });
  const Value rows = b.Reshape(x, {ElementCount(x.shape(), 0, x.rank() - 2), given * parts});
  return b.Reshape(b.MatMulTransposed(rows, matrix),
                   Splice(x.shape(), x.rank() - 2, x.rank(), {bins, 2}));
}

Value Dft(Builder& b, Call& op) {
  const Value& x = op.In(0);
  const int axis = op.Axis(op.Has(2) ? op.IntIn(2) : op.opset() < 20 ? 1 : -2, x.rank());
  op.Require(axis < x.rank() - 1, "its last axis holds the parts of a number");
  const Value y =
      Fourier(b, op, MoveAxis(b, x, axis, x.rank() - 2), op.Has(1) ? op.IntIn(1) : x.dim(axis),
              op.Flag("onesided"), op.Flag("inverse"));
  return MoveAxis(b, y, x.rank() - 2, axis);
}

Value Stft(Builder& b, Call& op) {
  const Value& x = op.In(0);
  const int64_t step = op.IntIn(1);
  const int64_t length = op.Has(3) ? op.IntIn(3) : op.In(2).size();
  if (!op.Require(step > 0 && length > 0 && length <= x.dim(1) && x.rank() <= 3,
                  "its frames do not fit its signal")) {
    return {};
  }
  const int64_t parts = x.dim(2);
  Value frames = b.View(x, {x.dim(0), (x.dim(1) - length) / step + 1, length, parts},
                        {x.dim(1) * parts, step * parts, parts, 1}, 0);
  if (op.Has(2)) frames = b.Mul(frames, b.Reshape(op.In(2), {length, 1}));
  return Fourier(b, op, frames, length, op.Flag("onesided", true), false);
}

Value CosineWindow(Builder& b, Call& op, double a0, double a1, double a2) {
  const int64_t size = op.IntIn(0);
  const double period = op.Flag("periodic", true) ? size : size - 1;
  const Value window = b.Generate({size}, DataType::kFloat64, [&](int64_t i) {
    return a0 - a1 * std::cos(kTurn * i / period) + a2 * std::cos(2 * kTurn * i / period);
  });
  return b.Cast(window, op.Type("output_datatype", DataType::kFloat32));
}

Value Hann(Builder& b, Call& op) { return CosineWindow(b, op, 0.5, 0.5, 0); }
Value Hamming(Builder& b, Call& op) {
  const double alpha = op.opset() < 29 ? 25.0 / 46 : 0.54;
  return CosineWindow(b, op, op.Float("alpha", alpha), op.Float("beta", 1 - alpha), 0);
}
Value Blackman(Builder& b, Call& op) { return CosineWindow(b, op, 0.42, 0.5, 0.08); }

}  // namespace

OperatorFamily SignalOperators() {
  constexpr std::string_view kWindow = "output_datatype periodic";
  return {"Signals",
          {{"BlackmanWindow", Blackman, {kSteers}, kWindow},
           {"DFT",
            Dft,
            {kData, kSteers, {kSteers, "axis"}},
            "inverse onesided",
            "Up to 4,096 points. No one-sided inverse."},
           {"HammingWindow", Hamming, {kSteers}, "alpha beta output_datatype periodic"},
           {"HannWindow", Hann, {kSteers}, kWindow},
           {"STFT", Stft, {kData, kSteers, kData, kSteers}, "onesided", "Frames of up to 4,096."}}};
}

}  // namespace tercet::graph
