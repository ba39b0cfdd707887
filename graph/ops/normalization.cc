#include "graph/ops/common.h"

namespace tercet::graph {
namespace {

constexpr double kDefaultEpsilon = 1e-5;

using Normalizer = Value (*)(Builder&, const Value&, int axis, double epsilon);

// Before opset 13 the axis, and all after it, count as one.
template <Value (*kFunction)(Builder&, const Value&, int)>
Value AlongRows(Builder& b, Call& op) {
  const Value& x = op.In(0);
  const bool legacy = op.opset() < 13;
  const int axis = op.Axis(op.Int("axis", legacy ? 1 : -1), x.rank());
  if (!legacy || axis == x.rank() - 1) return kFunction(b, x, axis);
  return b.Reshape(kFunction(b, AsThreeAxes(b, x, axis, x.rank()), 1), x.shape());
}

Value Hardmax(Builder& b, const Value& x, int axis) {
  const Value best = b.Reshape(ArgMax(b, x, axis), Splice(x.shape(), axis, axis + 1));
  return b.Cast(MoveAxis(b, b.OneHot(best, x.dim(axis)), x.rank() - 1, axis), x.type());
}

Value PerChannel(Builder& b, const Value& x, const Value& scale, const Value& shift) {
  const Value scaled = b.Mul(x, Along(b, scale, 1, x.rank()));
  return b.Add(scaled, Along(b, shift, 1, x.rank()));
}

Value ScaleChannels(Builder& b, Call& op) { return PerChannel(b, op.In(0), op.In(1), op.In(2)); }

Value BatchNormalization(Builder& b, Call& op) {
  const Value& x = op.In(0);
  const Value scale =
      b.Mul(op.In(1), Rsqrt(b, Plus(b, op.In(4), op.Float("epsilon", kDefaultEpsilon))));
  return PerChannel(b, b.Sub(x, Along(b, op.In(3), 1, x.rank())), scale, op.In(2));
}

Value InGroups(Builder& b, Call& op, int64_t groups) {
  const Value& x = op.In(0);
  if (!op.Require(x.rank() >= 2 && groups > 0 && x.dim(1) % groups == 0,
                  "its groups do not divide its channels")) {
    return {};
  }
  const Value rows = b.Reshape(x, {x.dim(0), groups, ElementCount(x.shape(), 1) / groups});
  const Value normal = Standardize(b, rows, 2, op.Float("epsilon", kDefaultEpsilon));
  // Opset 18 scales each group, and later ones each channel.
  const bool by_group = op.In(1).size() == groups;
  const Value y = by_group ? normal : b.Reshape(normal, x.shape());
  return b.Reshape(PerChannel(b, y, op.In(1), op.In(2)), x.shape());
}

Value GroupNormalization(Builder& b, Call& op) { return InGroups(b, op, op.Int("num_groups")); }
Value InstanceNormalization(Builder& b, Call& op) { return InGroups(b, op, op.In(0).dim(1)); }

template <Normalizer kNormalizer>
Value OverLastAxes(Builder& b, Call& op) {
  const Value& x = op.In(0);
  const int axis = op.Axis(op.Int("axis", -1), x.rank());
  const double epsilon = op.Float("epsilon", kDefaultEpsilon);
  const MergedAxes merged(b, x, Splice(Iota(x.rank()), 0, axis));
  const Value rows = b.Reshape(merged.value(), {merged.value().dim(0), merged.value().dim(1)});
  if (op.Wants(1) || op.Wants(2)) {
    const Value mean = Mean(b, rows, 1);
    op.Set(1, merged.Reduced(b, mean, true));
    const Value centred = b.Sub(rows, mean);
    const Value variance = Mean(b, b.Mul(centred, centred), 1);
    op.Set(2, merged.Reduced(b, Rsqrt(b, Plus(b, variance, epsilon)), true));
  }
  const Value normal = b.Reshape(kNormalizer(b, rows, 1, epsilon), x.shape());
  return PlusInput(b, b.Mul(normal, op.In(1)), op, 2);
}

Value OverAxes(Builder& b, Call& op, Normalizer normalizer, Ints axes, double epsilon) {
  const MergedAxes merged(b, op.In(0), op.Axes(std::move(axes), op.In(0).rank()));
  return merged.Restore(b, normalizer(b, merged.value(), 1, epsilon));
}

template <Normalizer kNormalizer>
Value Fused(Builder& b, Call& op) {
  return OverAxes(b, op, kNormalizer, op.IntList("axes"), op.Float("epsilon", 0));
}

Value MeanVarianceNormalization(Builder& b, Call& op) {
  return OverAxes(b, op, Standardize, op.IntList("axes", {0, 2, 3}), 1e-18);
}

Value LpNormalization(Builder& b, Call& op) {
  const Value& x = op.In(0);
  return UnitRows(b, x, op.Axis(op.Int("axis", -1), x.rank()), op.Int("p", 2));
}

Value Lrn(Builder& b, Call& op) {
  const Value& x = op.In(0);
  const int64_t size = op.Int("size");
  const int64_t channels = x.dim(1);
  const double alpha = op.Float("alpha", 1e-4);
  op.Require(x.rank() >= 2 && size > 0 && alpha >= 0, "it needs channels and a positive size");
  if (!op.CanList({size, channels})) return {};
  Ints window(size * channels);
  for (int64_t i = 0; i < window.size(); ++i) {
    const int64_t channel = i % channels + i / channels - (size - 1) / 2;
    window[i] = channel >= 0 && channel < channels ? channel : -1;
  }
  const Value scaled = Times(b, x, std::sqrt(alpha / size));
  const Value squares = b.Take(b.Mul(scaled, scaled), 1, window);
  const Value sums = b.Sum(b.Reshape(squares, Splice(x.shape(), 1, 1, {size})), 1);
  const Value base = Plus(b, b.Reshape(sums, x.shape()), op.Float("bias", 1));
  return b.Mul(x, Pow(b, base, Like(b, x, -op.Float("beta", 0.75))));
}

}  // namespace

OperatorFamily NormalizationOperators() {
  const std::vector<Operand> affine = {kData, kData, kData};
  constexpr std::string_view kMasks = "Masked positions get weight 0.";
  return {
      "Normalisation",
      {{"BatchNormalization",
        BatchNormalization,
        {kData, kData, kData, kData, kData},
        "epsilon momentum is_test spatial=1 training_mode=0",
        "Folded at the owner."},
       {"GroupNormalization", GroupNormalization, affine, "epsilon num_groups stash_type"},
       {"Hardmax", AlongRows<Hardmax>, {kData}, "axis"},
       {"InstanceNormalization", InstanceNormalization, affine, "epsilon"},
       {"LayerNormalization", OverLastAxes<Standardize>, affine, "axis epsilon stash_type",
        "For the InvStdDev output alone, the squares must fit the format.", 3},
       {"LogSoftmax", AlongRows<LogSoftmax>, {kData}, "axis"},
       {"LpNormalization", LpNormalization, {kData}, "axis p=1|2"},
       {"LRN", Lrn, {kData}, "alpha beta bias size"},
       {"MeanVarianceNormalization", MeanVarianceNormalization, {kData}, "axes"},
       {"RMSNormalization", OverLastAxes<RmsNormalize>, {kData, kData}, "axis epsilon stash_type"},
       {"Softmax", AlongRows<Softmax>, {kData}, "axis", kMasks},
       {"tercet.RmsNormalize",
        Fused<RmsNormalize>,
        {kData},
        "axes epsilon",
        "A spelled-out RMS norm, without its gain."},
       {"tercet.ScaleChannels", ScaleChannels, affine, "",
        "A batch norm that no layer before it can absorb."},
       {"tercet.Standardize",
        Fused<Standardize>,
        {kData},
        "axes epsilon",
        "A spelled-out layer norm, without its gain and bias."}}};
}

}  // namespace tercet::graph
