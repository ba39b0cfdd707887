#include "graph/ops/common.h"
#include "graph/ops/window.h"

namespace tercet::graph {
namespace {

Value PlusBias(Builder& b, Call& op, const Value& y) {
  return op.Has(2) ? b.Add(y, Along(b, op.In(2), 1, y.rank())) : y;
}

Value Conv(Builder& b, Call& op) { return PlusBias(b, op, ConvolveBy(b, op, op.In(0), op.In(1))); }

// Adds up patches, [batch, channels, kernel..., output...], where each window lies in the input.
// Doing so in one step lets a product be summed before it is rescaled.
Value OverlapAdd(Builder& b, Call& op, const Value& patches, int64_t batch, int64_t channels,
                 const std::vector<WindowAxis>& window) {
  Shape kernel, outputs, image;
  for (const WindowAxis& w : window) {
    kernel.push_back(w.kernel);
    outputs.push_back(w.output);
    image.push_back(w.input);
  }
  const Shape taps = Splice(outputs, 0, 0, kernel);
  if (!op.CanList(taps) || !op.CanList(image)) return {};
  const Shape strides = StridesOf(taps);
  Ints pixels(ElementCount(taps));
  for (int64_t i = 0; i < pixels.size(); ++i) {
    for (size_t axis = 0; axis < window.size() && pixels[i] >= 0; ++axis) {
      const WindowAxis& w = window[axis];
      const int64_t position =
          w.Position(i / strides[axis] % w.kernel, i / strides[window.size() + axis] % w.output);
      pixels[i] = w.IsInside(position) ? pixels[i] * w.input + position : -1;
    }
  }
  const Value rows = b.Reshape(patches, {batch, channels, std::ssize(pixels)});
  return b.Reshape(b.Spread(rows, 2, pixels, ElementCount(image)),
                   Splice(image, 0, 0, {batch, channels}));
}

// The window of the convolution that this one undoes, so `input` is the size of the result.
std::vector<WindowAxis> TransposedWindow(Call& op, const Value& x, const Shape& kernel) {
  std::vector<WindowAxis> window = ReadWindow(op, kernel);
  const int count = static_cast<int>(window.size());
  const Ints extra = op.IntList("output_padding", Ints(count, 0));
  Ints sizes = op.IntList("output_shape");
  if (sizes.size() == count + 2) sizes = Splice(sizes, 0, 2);
  const std::string auto_pad = op.String("auto_pad", "NOTSET");
  if (!op.Require(x.rank() == count + 2 && extra.size() == count &&
                      (sizes.empty() || sizes.size() == count),
                  "its attributes do not match its input's rank")) {
    return {};
  }
  for (int i = 0; i < count; ++i) {
    WindowAxis& w = window[i];
    w.output = x.dim(2 + i);
    const int64_t full = (w.output - 1) * w.stride + w.extent() + extra[i];
    w.input = full - w.pad_before - w.pad_after;
    if (sizes.empty() && !auto_pad.starts_with("SAME")) continue;
    w.input = sizes.empty() ? w.output * w.stride : sizes[i];
    w.SplitPadding(std::max<int64_t>(full - w.input, 0), auto_pad == "SAME_UPPER");
  }
  return window;
}

// A product and an overlap-add, which multiplies none of the zeros that a stride would insert.
Value ConvTranspose(Builder& b, Call& op) {
  const Value& x = op.In(0);
  const Value& filters = op.In(1);
  const int64_t groups = op.Int("group", 1);
  const Shape kernel = Splice(filters.shape(), 0, 2);
  const std::vector<WindowAxis> window = TransposedWindow(op, x, kernel);
  if (!op.Require(groups > 0 && x.dim(1) % groups == 0 && filters.dim(0) == x.dim(1) &&
                      op.IntList("kernel_shape", kernel) == kernel,
                  "its filters do not match its channels, groups and kernel_shape")) {
    return {};
  }
  const int64_t depth = x.dim(1) / groups;
  const Value weights =
      b.Transpose(b.Reshape(filters, {groups, depth, ElementCount(filters.shape(), 1)}), {0, 2, 1});
  const Value pixels = b.Reshape(x, {x.dim(0), groups, depth, ElementCount(x.shape(), 2)});
  const Value patches = b.MatMul(weights, pixels);
  return PlusBias(b, op, OverlapAdd(b, op, patches, x.dim(0), groups * filters.dim(1), window));
}

Value Col2Im(Builder& b, Call& op) {
  const Value& x = op.In(0);
  const Ints image = op.IntsIn(1);
  const Ints block = op.IntsIn(2);
  std::vector<WindowAxis> window = ReadWindow(op, block);
  if (!op.Require(x.rank() == 3 && image.size() == window.size(), "its shapes do not match")) {
    return {};
  }
  for (size_t i = 0; i < window.size(); ++i) {
    WindowAxis& w = window[i];
    w.input = image[i];
    w.output = (w.input + w.pad_before + w.pad_after - w.extent()) / w.stride + 1;
  }
  return OverlapAdd(b, op, x, x.dim(0), x.dim(1) / ElementCount(block), window);
}

}  // namespace

OperatorFamily ConvolutionOperators() {
  constexpr std::string_view kAxes = "1 to 3 spatial axes.";
  return {"Convolution",
          {{"Col2Im", Col2Im, {kData, kSteers, kSteers}, "dilations pads strides", kAxes},
           {"Conv",
            Conv,
            {kData, kData, kData},
            "auto_pad=NOTSET|SAME_UPPER|SAME_LOWER|VALID dilations group kernel_shape pads strides",
            kAxes},
           {"ConvTranspose",
            ConvTranspose,
            {kData, kData, kData},
            "auto_pad=NOTSET|SAME_UPPER|SAME_LOWER|VALID dilations group kernel_shape "
            "output_padding output_shape pads strides",
            kAxes}}};
}

}  // namespace tercet::graph
