#include "graph/ops/common.h"

namespace tercet::graph {
namespace {

// `scores` are log-probabilities, [batch, classes, ...].
Value Loss(Builder& b, Call& op, const Value& scores) {
  const int64_t classes = scores.dim(1);
  const Value targets = b.Cast(b.Reshape(op.In(1), {op.In(1).size(), 1}), DataType::kInt64);
  const Value zero = Like(b, targets, 0);
  const Value ignored = op.Has("ignore_index")
                            ? b.Equal(targets, Like(b, targets, op.Int("ignore_index")))
                            : b.Filled(targets.shape(), 0, DataType::kBool);
  const Value index = WrapIndex(b, b.Select(ignored, zero, targets), classes);
  const Value chosen = b.Reshape(b.OneHot(index, classes), {targets.size(), classes});
  const Value counted = b.Select(ignored, zero, chosen);
  const Value weights = op.Has(2) ? b.Mul(op.In(2), counted) : counted;
  const Value rows = b.Reshape(MoveAxis(b, scores, 1, scores.rank() - 1), chosen.shape());
  const Value losses = b.Neg(b.Sum(b.Mul(rows, weights), 1));

  const std::string reduction = op.String("reduction", "mean");
  if (reduction == "none") return b.Reshape(losses, op.In(1).shape());
  const Value total = b.Reshape(b.Sum(losses, 0), {});
  if (reduction == "sum") return total;
  const Value weight = b.Sum(b.Reshape(weights, {weights.size()}), 0);
  return Divide(b, total, b.Cast(b.Reshape(weight, {}), total.type()));
}

Value NegativeLogLikelihood(Builder& b, Call& op) { return Loss(b, op, op.In(0)); }

Value SoftmaxCrossEntropy(Builder& b, Call& op) {
  const Value scores = LogSoftmax(b, op.In(0), op.Axis(1, op.In(0).rank()));
  op.Set(1, scores);
  return Loss(b, op, scores);
}

}  // namespace

OperatorFamily LossOperators() {
  constexpr std::string_view kAttributes = "ignore_index reduction=none|sum|mean";
  constexpr std::string_view kNotes = "Each target must be a class, or ignore_index.";
  const std::vector<Operand> inputs = {kData, kData, kData};
  return {"Losses",
          {{"NegativeLogLikelihoodLoss", NegativeLogLikelihood, inputs, kAttributes, kNotes},
           {"SoftmaxCrossEntropyLoss", SoftmaxCrossEntropy, inputs, kAttributes, kNotes, 2}}};
}

}  // namespace tercet::graph
