#include "graph/ops/window.h"

#include "graph/ops/common.h"

namespace tercet::graph {

Ints WindowAxis::Positions() const {
  Ints positions(kernel * output);
  for (int64_t i = 0; i < positions.size(); ++i) {
    const int64_t position = Position(i / output, i % output);
    positions[i] = IsInside(position) ? position : -1;
  }
  return positions;
}

void WindowAxis::SplitPadding(int64_t total, bool more_after) {
  const int64_t half = total >> 1;  // Rounds down, below zero too.
  pad_before = more_after ? half : total - half;
  pad_after = total - pad_before;
}

std::vector<WindowAxis> ReadWindow(Call& op, const Shape& kernel) {
  const size_t count = kernel.size();
  if (!op.Require(count >= 1 && count <= 3, "it needs 1 to 3 spatial axes")) return {};
  const Ints strides = op.IntList("strides", Ints(count, 1));
  const Ints dilations = op.IntList("dilations", Ints(count, 1));
  const Ints pads = op.IntList("pads", Ints(2 * count, 0));
  const auto fits = [](const Ints& values, size_t size, int64_t least) {
    return values.size() == size && std::ranges::min(values) >= least &&
           std::ranges::max(values) <= kMaxPositions;
  };
  if (!op.Require(fits(kernel, count, 1) && fits(strides, count, 1) && fits(dilations, count, 1) &&
                      fits(pads, 2 * count, 0),
                  "its kernel, strides, dilations or pads are out of range")) {
    return {};
  }
  std::vector<WindowAxis> window;
  for (size_t i = 0; i < count; ++i) {
    window.push_back({1, kernel[i], strides[i], dilations[i], pads[i], pads[count + i]});
  }
  return window;
}

std::vector<WindowAxis> SlideWindow(Call& op, const Value& x, const Shape& kernel) {
  op.Require(x.rank() == kernel.size() + 2, "its kernel does not match its input's rank");
  std::vector<WindowAxis> window = ReadWindow(op, kernel);
  const std::string auto_pad = op.String("auto_pad", "NOTSET");
  for (int i = 0; i < window.size(); ++i) {
    WindowAxis& w = window[i];
    w.input = x.dim(i + 2);
    if (auto_pad == "VALID") w.SplitPadding(0, true);
    if (auto_pad.starts_with("SAME")) {
      const int64_t last_start = (w.input - 1) / w.stride * w.stride;
      w.SplitPadding(std::max<int64_t>(last_start + w.extent() - w.input, 0),
                     auto_pad == "SAME_UPPER");
    }
    const bool rounds_up = op.Flag("ceil_mode");
    const int64_t room =
        w.input + w.pad_before + w.pad_after - w.extent() + (rounds_up ? w.stride - 1 : 0);
    if (!op.Require(room >= 0 && w.input > 0, "its kernel is larger than its input")) return {};
    w.output = room / w.stride + 1;
    if (rounds_up && w.Position(0, w.output - 1) >= w.input) --w.output;
    if (!op.CanList({w.kernel, w.output})) return {};
  }
  return window;
}

Value ConvolveBy(Builder& b, Call& op, const Value& x, const Value& filters) {
  const Shape kernel = Splice(filters.shape(), 0, 2);
  op.Require(op.IntList("kernel_shape", kernel) == kernel, "kernel_shape differs from its filters");
  const std::vector<WindowAxis> axes = SlideWindow(op, x, kernel);
  mpc::ConvWindow window;
  for (size_t i = 0; i < axes.size(); ++i) {
    window.stride[i] = axes[i].stride;
    window.dilation[i] = axes[i].dilation;
    window.pad_before[i] = axes[i].pad_before;
    window.pad_after[i] = axes[i].pad_after;
  }
  return b.Conv(x, filters, window, op.Int("group", 1));
}

}  // namespace tercet::graph
