#include "graph/overflow/lengths.h"

#include "mpc/checked/local.h"

namespace tercet::graph {
namespace {

using mpc::Form;

constexpr double kShiftError = 1.5;
// A group costs about what one output of a convolution does, so a tile holds this many at least.
constexpr int64_t kOutputsInATile = 128;
// Each guard passes lengths this many times its own noise, or it would fail short rows.
constexpr double kLeastRoom = 4;
constexpr size_t kMostGuards = 3;
// Calibration gives typical values 12 bits or more, so they can lose these for more such room.
constexpr int kSpareBits = 6;
constexpr int kTypicalBits = 12;
// The coarse squares are compared to this many bits.
constexpr int kCoarseBits = 6;

// Along one spatial axis, the input positions that each tile reads. -1 pads them to one length.
struct Windows {
  int64_t tiles, length;
  std::vector<int64_t> positions;
};

Windows WindowsAlong(const mpc::ConvShape& s, int axis, int64_t tile) {
  tile = std::min(tile, s.output[axis]);
  const int64_t stride = s.window.stride[axis];
  const int64_t reach = (tile - 1) * stride + (s.kernel[axis] - 1) * s.window.dilation[axis] + 1;
  Windows windows{(s.output[axis] + tile - 1) / tile, std::min(reach, s.input[axis])};
  for (int64_t i = 0; i < windows.tiles; ++i) {
    const int64_t start = i * tile * stride - s.window.pad_before[axis];
    for (int64_t j = 0, at = std::max<int64_t>(start, 0); j < windows.length; ++j, ++at) {
      windows.positions.push_back(at < std::min(start + reach, s.input[axis]) ? at : -1);
    }
  }
  return windows;
}

// How the squares are summed: along an axis, and then over windows of the result's last three axes.
class Summing {
 public:
  explicit Summing(const mpc::Axis& axis) : axis_(axis) {}
  explicit Summing(const mpc::ConvShape& s)
      : axis_{s.batch, s.groups * s.channels, s.input_pixels()}, pixels_(s.input) {
    const auto outputs = [&](int64_t tile) {
      int64_t count = s.groups * s.filters;
      for (const int64_t size : s.output) count *= std::min(tile, size);
      return count;
    };
    int64_t tile = 1;
    while (tile < kOutputsInATile && outputs(tile) < kOutputsInATile) ++tile;
    for (int axis = 0; axis < 3; ++axis) windows_.push_back(WindowsAlong(s, axis, tile));
  }

  double terms() const {
    auto terms = static_cast<double>(axis_.size);
    for (const Windows& windows : windows_) terms *= static_cast<double>(windows.length);
    return terms;
  }

  SlotId Emit(Circuit& circuit, const Secret& x, int shift) const {
    int64_t outer = axis_.outer, inner = axis_.inner;
    SlotId sums =
        circuit.Emit(step::SumOfSquares{axis_, shift, x.bits}, {x.slot}, Form::kSum, outer * inner);
    for (size_t axis = 0; axis < windows_.size(); outer *= windows_[axis++].tiles) {
      const auto& [tiles, length, positions] = windows_[axis];
      inner /= pixels_[axis];
      if (pixels_[axis] == 1 && positions == std::vector<int64_t>{0}) continue;
      const step::Take take{{outer, pixels_[axis], inner},
                            std::make_shared<const std::vector<int64_t>>(positions)};
      sums = circuit.Emit(take, {sums}, Form::kSum, outer * tiles * length * inner);
      sums = circuit.Emit(step::Sum{{outer * tiles, length, inner}}, {sums}, Form::kSum,
                          outer * tiles * inner);
    }
    return sums;
  }

 private:
  mpc::Axis axis_;
  std::array<int64_t, 3> pixels_{};
  std::vector<Windows> windows_;
};

// The sizes, in x's own units, of squares that are taken after a shift.
class Sizing {
 public:
  Sizing(const Circuit& circuit, const Secret& x, double terms)
      : x_(x),
        root_(std::sqrt(terms)),
        error_(circuit.for_quartet() ? mpc::checked::kErrorOfShiftedWords : kShiftError) {}

  int Ring(int shift) const { return std::min(x_.bits - shift, kRingBits); }
  double Noise(int shift) const { return shift == 0 ? 0 : std::ldexp(error_ * root_, shift); }
  // The longest group whose squares stay within a quarter of their ring.
  double Capacity(int shift) const {
    return std::ldexp(std::sqrt(std::ldexp(1, Ring(shift) - 2)), shift) - Noise(shift);
  }
  double bound() const { return std::ldexp(x_.bound, x_.scale); }
  double longest() const { return bound() * root_; }

  // The least shift, from `shift` on, with this capacity.
  std::optional<int> ShiftFor(double capacity, int shift) const {
    while (shift < x_.width() && Capacity(shift) < capacity) ++shift;
    return shift < x_.width() && Ring(shift) >= kCoarseBits ? std::optional(shift) : std::nullopt;
  }

  // Masks the squares of groups up to `longest`, to a precision that suits lengths of `resolved`.
  Squares Masked(Circuit& circuit, SlotId sums, int shift, double longest, double resolved) const {
    const double most = std::pow(std::ldexp(longest + Noise(shift), -shift), 2);
    const int ring = std::clamp(std::ilogb(std::max(most, 1.0)) + 3, kCoarseBits, Ring(shift));
    const int half =
        std::clamp(std::ilogb(std::max(resolved, 1.0)) - shift, 0, std::max(ring / 2 - 3, 0));
    const int bits = ring - 2 * half;
    return {circuit.Emit(mpc::Rescale{2 * half, bits}, {sums}, Form::kMasked,
                         circuit.program().slots[sums].size),
            bits, std::ldexp(1, shift + half - x_.scale), std::ldexp(Noise(shift), -x_.scale)};
  }

 private:
  const Secret& x_;
  double root_;
  double error_;
};

}  // namespace

int64_t Squares::MostFor(double limit) const {
  const double length = std::max(limit - noise, 0.0) / unit;
  const double most =
      std::min(std::floor(length * length - kShiftError), std::ldexp(1, bits - 2) + 1);
  return limit > noise ? static_cast<int64_t>(most) : -2;
}

double Squares::LengthOf(double value) const {
  return std::sqrt(std::max(value, 0.0) + 2 * kShiftError) * unit + noise;
}

std::optional<Lengths> MeasureLengths(Circuit& circuit, const Secret& x, const Groups& groups,
                                      Resolution wanted) {
  const Summing summing = std::visit([](const auto& each) { return Summing(each); }, groups);
  const Sizing sizing(circuit, x, summing.terms());
  const double longest = std::min(std::ldexp(wanted.longest, x.scale), sizing.longest());
  const double noise = std::ldexp(wanted.noise, x.scale);
  const int least_shift = std::clamp(x.width() - kTypicalBits, 0, kSpareBits);
  const std::optional<int> safe = sizing.ShiftFor(sizing.longest(), least_shift);
  if (!safe || x.is_bit()) return std::nullopt;
  int finest = sizing.ShiftFor(longest, least_shift).value_or(*safe);
  while (sizing.Noise(finest) > noise) --finest;

  Lengths lengths;
  double proved = sizing.longest();
  int shift = *safe;
  while (shift > finest) {
    const int next = sizing.ShiftFor(kLeastRoom * sizing.Noise(shift), finest).value_or(shift);
    if (next >= shift || lengths.guards.size() == kMostGuards) break;
    const double capacity = sizing.Capacity(next);
    lengths.guards.push_back({sizing.Masked(circuit, summing.Emit(circuit, x, shift), shift, proved,
                                            std::ldexp(capacity, -kCoarseBits / 2)),
                              std::ldexp(capacity, -x.scale)});
    proved = capacity;
    shift = next;
    // One more pass over x has to be worth it.
    if (sizing.Noise(shift) <= noise && shift <= finest + kSpareBits) break;
  }
  if (sizing.Noise(shift) > noise) return std::nullopt;
  lengths.fine = sizing.Masked(circuit, summing.Emit(circuit, x, shift), shift, proved,
                               sizing.Noise(shift) / 2);
  return lengths;
}

}  // namespace tercet::graph
