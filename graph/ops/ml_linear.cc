// Linear models and support vector machines.
#include <numeric>

#include "graph/ops/fine_factor.h"
#include "graph/ops/ml_common.h"

namespace tercet::graph {
namespace {

enum Input { kX, kCoefficients, kIntercepts, kLabels, kVectors, kGain, kOffsets, kSlopes, kShifts };

// Coefficients of raw features may be of any size, so they are split.
void SetCoefficients(Rewrite& node, int64_t rows, std::vector<double> values) {
  const int64_t count = std::ssize(values);
  if (!node.Require(rows > 0 && count > 0 && count % rows == 0, "its coefficients do not fit"))
    return;
  node.SetInput(kCoefficients, SplitFactor(Floats({rows, count / rows}, std::move(values))));
}

Value Scores(Builder& b, Call& op, const Value& features) {
  const Value sums = FineProduct(b, features, op.In(kCoefficients), &Builder::MatMulTransposed);
  return PlusInput(b, sums, op, kIntercepts);
}

void PrepareLinearRegressor(Rewrite& node) {
  const int64_t targets = node.node().Int("targets", 1);
  node.Take("targets");
  SetCoefficients(node, targets, node.TakeNumbers("coefficients"));
}

Value LinearRegressor(Builder& b, Call& op) {
  return PostTransform(b, op, Scores(b, op, FeatureRows(b, op)));
}

void PrepareLinearClassifier(Rewrite& node) {
  const int64_t classes = MoveLabels(node, kLabels);
  const Attribute* intercepts = node.node().Find("intercepts");
  node.Require(intercepts == nullptr || intercepts->floats.size() == classes,
               "it needs a row of coefficients for each class");
  SetCoefficients(node, classes, node.TakeNumbers("coefficients"));
}

Value LinearClassifier(Builder& b, Call& op) {
  const Value scores = Scores(b, op, FeatureRows(b, op));
  if (op.Wants(1)) op.Set(1, PostTransform(b, op, scores));
  return BestLabel(b, op, scores, kLabels);
}

// Both the features and the vectors are scaled by sqrt(gamma), which brings them near 1.
void PrepareKernel(Rewrite& node, int64_t count) {
  std::vector<double> parameters = node.TakeNumbers("kernel_params");  // gamma, coef0, degree
  parameters.resize(3);
  std::vector<double> vectors = node.TakeNumbers("support_vectors");
  const Attribute* type = node.node().Find("kernel_type");
  const std::string kernel = type && !type->strings.empty() ? type->strings[0] : "LINEAR";
  if (!node.Require(
          count > 0 && !vectors.empty() && vectors.size() % count == 0 && parameters[0] >= 0,
          "its support vectors do not match their number, or gamma is negative")) {
    return;
  }
  const int64_t width = std::ssize(vectors) / count;
  const double gain = kernel == "LINEAR" ? 1 : std::sqrt(parameters[0]);
  std::vector<double> offsets(count, kernel == "POLY" || kernel == "SIGMOID" ? parameters[1] : 0);
  for (int64_t i = 0; i < vectors.size(); ++i) {
    vectors[i] *= gain;
    if (kernel == "RBF") offsets[i / width] -= vectors[i] * vectors[i] / 2;
  }
  node.SetInput(kVectors, Floats({count, width}, std::move(vectors)));
  node.SetInput(kGain, SplitFactor(Floats({}, {gain})));
  node.SetInput(kOffsets, Floats({count}, std::move(offsets)));
  if (kernel == "POLY") node.node().attributes["degree"].floats = {parameters[2]};
}

// A linear kernel needs no vectors: they are summed into the coefficients.
void PrepareMachine(Rewrite& node, int64_t rows, int64_t count, std::vector<double> coefficients) {
  const Attribute* type = node.node().Find("kernel_type");
  if (count > 0 && type != nullptr && type->strings != std::vector<std::string>{"LINEAR"}) {
    PrepareKernel(node, count);
  } else {
    node.Take("kernel_params");
    const std::vector<double> vectors = node.TakeNumbers("support_vectors");
    if (count > 0 &&
        node.Require(vectors.size() % count == 0 && coefficients.size() == rows * count,
                     "its support vectors do not match their number")) {
      Builder b;
      const Value sums = b.MatMul(Value(Floats({rows, count}, coefficients)),
                                  Value(Floats({count, std::ssize(vectors) / count}, vectors)));
      coefficients.assign(sums.tensor().values().begin(), sums.tensor().values().end());
    }
  }
  SetCoefficients(node, rows, std::move(coefficients));
}

Value Kernels(Builder& b, Call& op) {
  if (!op.Has(kVectors)) return FeatureRows(b, op);
  const Value x = FineProduct(b, FeatureRows(b, op), op.In(kGain));
  const Value products = b.Add(b.MatMulTransposed(x, op.In(kVectors)), op.In(kOffsets));
  const std::string kernel = op.String("kernel_type", "LINEAR");
  if (kernel == "POLY") return Pow(b, products, b.Scalar(op.Float("degree", 0)));
  if (kernel == "SIGMOID") return Tanh(b, products);
  const Value squares = b.Sum(b.Mul(x, x), 1);
  return Exp(b, b.Sub(Times(b, products, 2), squares));
}

void PrepareSvmRegressor(Rewrite& node) {
  const int64_t count = node.node().Int("n_supports", 0);
  node.Take("n_supports");
  PrepareMachine(node, 1, count, node.TakeNumbers("coefficients"));
}

Value SvmRegressor(Builder& b, Call& op) {
  const Value scores = Scores(b, op, Kernels(b, op));
  if (!op.Flag("one_class")) return scores;
  return b.Select(b.Less(b.Scalar(0), scores), b.Scalar(1), b.Scalar(-1));
}

std::vector<std::pair<int64_t, int64_t>> Pairs(int64_t classes) {
  std::vector<std::pair<int64_t, int64_t>> pairs;
  for (int64_t i = 0; i < classes; ++i) {
    for (int64_t j = i + 1; j < classes; ++j) pairs.emplace_back(i, j);
  }
  return pairs;
}

constexpr int64_t kMostClasses = 256;

// Each pair of classes gets a full row of coefficients, which hides the class of each vector.
void PrepareSvmClassifier(Rewrite& node) {
  const int64_t classes = MoveLabels(node, kLabels);
  const std::vector<double> sizes = node.TakeNumbers("vectors_per_class");
  const std::vector<double> given = node.TakeNumbers("coefficients");
  if (!node.Require(
          classes >= 2 && classes <= kMostClasses && sizes.size() == classes &&
              std::ranges::all_of(sizes, [](double n) { return n >= 0 && n == std::floor(n); }) &&
              given.size() == (classes - 1) * std::reduce(sizes.begin(), sizes.end()),
          "it needs 2 to 256 classes, each with its support vectors")) {
    return;
  }
  Ints class_of;
  for (int64_t i = 0; i < classes; ++i) class_of.insert(class_of.end(), ToInt64(sizes[i]), i);
  const int64_t count = std::ssize(class_of);
  std::vector<double> coefficients;
  for (const auto& [i, j] : Pairs(classes)) {
    for (int64_t v = 0; v < count; ++v) {
      const bool takes_part = class_of[v] == i || class_of[v] == j;
      coefficients.push_back(takes_part ? given[(class_of[v] == i ? j - 1 : i) * count + v] : 0);
    }
  }
  node.node().attributes["classes"].ints = {classes};
  PrepareMachine(node, classes * (classes - 1) / 2, count, std::move(coefficients));
}

// From one value for each pair (i, j), [rows, classes, classes] with it at (i, j) and `opposite` at
// (j, i).
Value PairMatrix(Builder& b, const Value& value, const Value& opposite, int64_t classes) {
  const auto pairs = Pairs(classes);
  Ints sources(classes * classes, -1);
  for (int64_t p = 0; p < pairs.size(); ++p) {
    sources[pairs[p].first * classes + pairs[p].second] = p;
    sources[pairs[p].second * classes + pairs[p].first] = std::ssize(pairs) + p;
  }
  return b.Reshape(b.Take(b.Concat(std::array{value, opposite}, 1), 1, sources),
                   {value.dim(0), classes, classes});
}

// Class probabilities from those of pairs, by the iteration of Wu, Lin and Weng (2004). libsvm
// stops it early, so a row is held once it meets the same test.
Value CouplePairs(Builder& b, const Value& wins, int64_t classes) {
  constexpr int kSweeps = 6;
  const int64_t rows = wins.dim(0);
  const Value losses = b.Transpose(wins, {0, 2, 1});
  const Value diagonal = b.Sum(b.Mul(losses, losses), 2);
  const Value identity = b.Generate({classes, classes}, DataType::kInt64,
                                    [&](int64_t i) { return i % (classes + 1) == 0; });
  const Value crossed = b.Mul(wins, losses);
  const Value q = b.Sub(b.Mul(diagonal, identity), crossed);
  const Value floored = b.Max(diagonal, b.Scalar(1e-4));
  const auto residuals = [&](const Value& p) {
    const Value qp = b.MatMul(q, p);
    return b.Sub(b.Sum(b.Mul(p, qp), 1), qp);
  };
  Value p = b.Filled({rows, classes, 1}, 1.0 / classes);
  for (int sweep = 0; sweep < kSweeps && b.ok(); ++sweep) {
    Value next = p;
    Value residual = residuals(p);
    const Value done = b.Less(ReduceMax(b, b.Abs(residual), 1), b.Scalar(0.005 / classes));
    for (int64_t t = 0; t < classes && b.ok(); ++t) {
      if (t > 0) residual = residuals(next);
      const Value own = b.Slice(residual, 1, t, 1);
      const Value step = Divide(b, own, b.Slice(floored, 1, t, 1));
      const Value moved = b.Add(next, b.Spread(step, 1, {t}, classes));
      next = Divide(b, moved, b.Sum(moved, 1));
    }
    p = b.Select(done, p, next);
  }
  return b.Reshape(p, {rows, classes});
}

Value SvmClassifier(Builder& b, Call& op) {
  const int64_t classes = op.Int("classes");
  const Value scores = Scores(b, op, Kernels(b, op));
  if (!op.Require(
          classes >= 2 && classes <= kMostClasses && scores.dim(1) == classes * (classes - 1) / 2,
          "it needs a score for each pair of classes")) {
    return {};
  }
  if (op.Wants(1) && op.Has(kSlopes) && op.In(kSlopes).size() > 0) {
    const Value loses = Sigmoid(b, b.Add(b.Mul(scores, op.In(kSlopes)), op.In(kShifts)));
    op.Set(1, CouplePairs(b, PairMatrix(b, Plus(b, b.Neg(loses), 1), loses, classes), classes));
  } else {
    op.Set(1, classes == 2 ? b.Concat(std::array{b.Neg(scores), scores}, 1) : scores);
  }
  if (!op.Wants(0)) return {};
  const Value wins = b.Cast(b.Less(b.Scalar(0), scores), DataType::kInt64);
  const Value votes = b.Sum(PairMatrix(b, wins, Plus(b, b.Neg(wins), 1), classes), 2);
  return BestLabel(b, op, b.Reshape(votes, {scores.dim(0), classes}), kLabels);
}

}  // namespace

OperatorFamily LinearModelOperators() {
  static const std::string kClassifier = std::string(kPostTransforms) + " multi_class";
  return {
      "Linear models and SVMs (ai.onnx.ml)",
      {{.name = "LinearClassifier",
        .lower = LinearClassifier,
        .inputs = {kData, kData, {kData, "intercepts"}, kData},
        .attributes = kClassifier,
        .notes = "Integer labels. One row of coefficients for each class.",
        .outputs = 2,
        .prepare = PrepareLinearClassifier},
       {.name = "LinearRegressor",
        .lower = LinearRegressor,
        .inputs = {kData, kData, {kData, "intercepts"}},
        .attributes = kPostTransforms,
        .prepare = PrepareLinearRegressor},
       {.name = "SVMClassifier",
        .lower = SvmClassifier,
        .inputs = {kData,
                   kData,
                   {kData, "rho"},
                   kData,
                   kData,
                   kData,
                   kData,
                   {kData, "prob_a"},
                   {kData, "prob_b"}},
        .attributes = "classes degree kernel_type=LINEAR|POLY|RBF|SIGMOID post_transform=NONE",
        .notes = "Up to 256 classes, with integer labels. The number of support vectors is public.",
        .outputs = 2,
        .prepare = PrepareSvmClassifier},
       {.name = "SVMRegressor",
        .lower = SvmRegressor,
        .inputs = {kData, kData, {kData, "rho"}, kData, kData, kData, kData},
        .attributes = "degree kernel_type=LINEAR|POLY|RBF|SIGMOID one_class post_transform=NONE",
        .notes = "The number of support vectors is public.",
        .prepare = PrepareSvmRegressor}}};
}

}  // namespace tercet::graph
