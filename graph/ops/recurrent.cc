// RNN, GRU and LSTM, unrolled. The input's product is taken once for all steps.
#include "absl/strings/ascii.h"
#include "graph/ops/common.h"

namespace tercet::graph {
namespace {

enum Input { kX, kW, kR, kBias, kLengths, kInitialHidden, kInitialCell, kPeepholes };

using State = std::vector<Value>;  // The hidden state, and an LSTM's cell.

// One direction's weights and settings.
struct Cell {
  Builder& b;
  Call& op;
  int64_t size;
  Value recurrence;
  Value recurrent_bias;
  MaybeValue peepholes;
  std::span<const std::string> activations;

  Value Gates(const Value& all, int first, int count = 1, int axis = -1) const {
    return b.Slice(all, axis, first * size, count * size);
  }

  Value Activate(int which, Value x, bool clipped = true) const {
    const double clip = op.Float("clip", 0);
    if (clipped && op.Has("clip")) x = b.Clip(x, -clip, clip);
    const std::string name = absl::AsciiStrToLower(activations[which]);
    return name == "relu" ? b.Relu(x) : name == "tanh" ? Tanh(b, x) : Sigmoid(b, x);
  }

  // The state's share of all the gates.
  Value Recur(const Value& hidden) const {
    return b.Add(b.MatMulTransposed(hidden, recurrence), recurrent_bias);
  }
};

State RnnStep(const Cell& c, const Value& input, const State& state) {
  return {c.Activate(0, c.b.Add(input, c.Recur(state[0])))};
}

State GruStep(const Cell& c, const Value& input, const State& state) {
  Builder& b = c.b;
  const auto recur = [&](const Value& hidden, int first, int count) {
    const Value product = b.MatMulTransposed(hidden, c.Gates(c.recurrence, first, count, 0));
    return b.Add(product, c.Gates(c.recurrent_bias, first, count));
  };
  const Value from_state = recur(state[0], 0, 2);
  const Value gates = c.Activate(0, b.Add(c.Gates(input, 0, 2), from_state));
  const Value reset = c.Gates(gates, 1);
  const Value kept = c.op.Flag("linear_before_reset") ? b.Mul(reset, recur(state[0], 2, 1))
                                                      : recur(b.Mul(reset, state[0]), 2, 1);
  const Value fresh = c.Activate(1, b.Add(c.Gates(input, 2), kept));
  const Value difference = b.Sub(state[0], fresh);
  return {b.Add(fresh, b.Mul(c.Gates(gates, 0), difference))};
}

State LstmStep(const Cell& c, const Value& input, const State& state) {
  enum Gate { kIn, kOut, kForget, kFresh };
  Builder& b = c.b;
  const Value sums = b.Add(input, c.Recur(state[0]));
  const auto gate = [&](Gate which, const Value& cell) {
    const Value sum = c.Gates(sums, which);
    return c.Activate(0, c.peepholes ? b.Add(sum, b.Mul(c.Gates(*c.peepholes, which), cell)) : sum);
  };
  const Value fresh = c.Activate(1, c.Gates(sums, kFresh));
  const Value added = b.Mul(gate(kIn, state[1]), fresh);
  const Value cell = b.Add(b.Mul(gate(kForget, state[1]), state[1]), added);
  const Value shown = c.Activate(2, cell, false);
  return {b.Mul(gate(kOut, cell), shown), cell};
}

struct Kind {
  State (*step)(const Cell&, const Value& input, const State&);
  int gates;
  int states;
  std::vector<std::string> activations;
};

// Returns the outputs, [steps, 1, batch, size], and then each final state, [1, batch, size].
std::vector<Value> RunDirection(Builder& b, Call& op, const Kind& kind, const Value& x,
                                int direction, bool backward,
                                std::span<const std::string> activations) {
  const int64_t size = op.In(kR).dim(-1);
  const int64_t width = kind.gates * size;
  const Shape shape = {x.dim(1), size};
  const auto own = [&](int input, const Shape& part, int axis = 0) {
    return b.Reshape(b.Slice(op.In(input), axis, direction, 1), part);
  };
  const Value bias = op.Has(kBias) ? own(kBias, {2 * width}) : b.Filled({2 * width}, 0, x.type());
  const Cell cell{b,
                  op,
                  size,
                  own(kR, {width, size}),
                  b.Slice(bias, 0, width, width),
                  op.Has(kPeepholes) ? own(kPeepholes, {3 * size}) : MaybeValue(),
                  activations};
  const Value product = b.MatMulTransposed(x, own(kW, {width, x.dim(2)}));
  const Value inputs = b.Add(product, b.Slice(bias, 0, 0, width));
  State state;
  for (int i = kInitialHidden; i < kInitialHidden + kind.states; ++i) {
    state.push_back(op.Has(i) ? own(i, shape, op.Flag("layout")) : b.Filled(shape, 0, x.type()));
  }

  std::vector<Value> outputs(x.dim(0));
  for (int64_t i = 0; i < x.dim(0) && b.ok(); ++i) {
    const int64_t t = backward ? x.dim(0) - 1 - i : i;
    State next = kind.step(cell, b.Reshape(b.Slice(inputs, 0, t, 1), {x.dim(1), width}), state);
    outputs[t] = next[0];
    if (op.Has(kLengths)) {
      const Value running =
          b.Less(b.Scalar(t, DataType::kInt64), b.Reshape(op.In(kLengths), {x.dim(1), 1}));
      outputs[t] = b.Select(running, next[0], Like(b, x, 0));
      for (int s = 0; s < kind.states; ++s) next[s] = b.Select(running, next[s], state[s]);
    }
    state = std::move(next);
  }
  std::vector<Value> results = {b.Reshape(b.Concat(outputs, 0), {x.dim(0), 1, x.dim(1), size})};
  for (const Value& last : state) results.push_back(b.Reshape(last, {1, x.dim(1), size}));
  return results;
}

Value Recurrent(Builder& b, Call& op, const Kind& kind) {
  const bool batch_first = op.Flag("layout");
  const Value x = batch_first ? b.Transpose(op.In(kX), {1, 0, 2}) : op.In(kX);
  const std::string direction = op.String("direction", "forward");
  const int directions = direction == "bidirectional" ? 2 : 1;
  const size_t each = kind.activations.size();
  std::vector<std::string> activations = op.StringList("activations");
  for (int d = 0; d < directions && !op.Has("activations"); ++d) {
    activations.insert(activations.end(), kind.activations.begin(), kind.activations.end());
  }
  op.Require(activations.size() >= directions * each, "it names too few activations");
  op.Require(x.rank() == 3 && x.dim(0) > 0 && op.In(kR).dim(0) == directions &&
                 op.Int("hidden_size", op.In(kR).dim(-1)) == op.In(kR).dim(-1),
             "its input, weights, direction and hidden_size do not match");
  if (!op.CanUnroll(x.dim(0))) return {};

  std::vector<std::vector<Value>> parts(1 + kind.states);
  for (int d = 0; d < directions; ++d) {
    const std::vector<Value> results =
        RunDirection(b, op, kind, x, d, d == 1 || direction == "reverse",
                     std::span(activations).subspan(d * each, each));
    for (size_t i = 0; i < parts.size(); ++i) parts[i].push_back(results[i]);
  }
  for (int i = 1; i < parts.size(); ++i)
    op.Set(i, MoveAxis(b, b.Concat(parts[i], 0), batch_first, 0));
  return MoveAxis(b, b.Concat(parts[0], 1), batch_first ? 2 : 0, 0);
}

Value Rnn(Builder& b, Call& op) { return Recurrent(b, op, {RnnStep, 1, 1, {"Tanh"}}); }
Value Gru(Builder& b, Call& op) { return Recurrent(b, op, {GruStep, 3, 1, {"Sigmoid", "Tanh"}}); }
Value Lstm(Builder& b, Call& op) {
  return Recurrent(b, op, {LstmStep, 4, 2, {"Sigmoid", "Tanh", "Tanh"}});
}

}  // namespace

OperatorFamily RecurrentOperators() {
  static const std::string kRnn =
      "activations=Sigmoid|Tanh|Relu clip direction=forward|reverse|bidirectional hidden_size "
      "layout";
  static const std::string kGru = kRnn + " linear_before_reset";
  static const std::string kLstm = kRnn + " input_forget=0";
  constexpr std::string_view kSteps = "Up to 16,384 steps. Sequence lengths may be secret.";
  return {
      "Recurrent layers",
      {{"GRU", Gru, {kData, kData, kData, kData, kIndex, kData}, kGru, kSteps, 2},
       {"LSTM", Lstm, {kData, kData, kData, kData, kIndex, kData, kData, kData}, kLstm, kSteps, 3},
       {"RNN", Rnn, {kData, kData, kData, kData, kIndex, kData}, kRnn, kSteps, 2}}};
}

}  // namespace tercet::graph
