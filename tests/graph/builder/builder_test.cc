// The builder on secrets against the same calls on public values, and its exact costs.
#include <random>

#include "graph/math/functions.h"
#include "graph/math/reductions.h"
#include "graph/program/planner.h"
#include "graph/runtime/simulator.h"
#include "tests/graph/builder/harness.h"

namespace tercet::testing {
namespace {

using graph::Builder;
using graph::Value;

double ErrorOf(const Computation& computation, const std::vector<Tensor>& inputs) {
  const Results results = RunBothWays(computation, inputs);
  return std::max(WorstError(results.secret, results.reference),
                  WorstError(results.simulated, results.reference));
}

// A random chain of continuous calls on 4x4 tensors, each on earlier results or on constants.
Value RandomCalls(Builder& b, Values pool, unsigned seed) {
  std::mt19937 random(seed);
  const auto any = [&] {
    return pool[pool.size() - 1 - random() % std::min<size_t>(pool.size(), 5)];
  };
  for (int call = 0; call < 12; ++call) {
    const Value x = any(), y = any(), constant(Normal({4}, 0.7, random()));
    const Value scalar = b.Scalar(std::array{0.25, -1.0, 0.3, 2.0, 0.0, 1e-3}[random() % 6]);
    const std::function<Value()> calls[] = {
        [&] { return b.Add(x, y); },
        [&] { return b.Sub(constant, x); },
        [&] { return b.Mul(graph::Tanh(b, x), y); },
        [&] { return b.Mul(x, scalar); },
        [&] { return b.Mul(constant, x); },
        [&] { return b.MatMul(b.Clip(x, -0.5, 0.3), y); },
        [&] {
          return b.MatMulTransposed(x, b.Broadcast(constant, {4, 4}));
        },
        [&] {
          return b.Transpose(x, {1, 0});
        },
        [&] { return b.Add(y, graph::Mean(b, x, 1)); },
        [&] { return b.CumSum(x, 0); },
        [&] {
          return b.Concat(std::array{b.Slice(x, 0, 3, 3, -1), b.Take(y, 0, {2})}, 0);
        },
        [&] {
          return b.Spread(x, 1, {0, 0, -1, 3}, 4);
        },
        [&] { return b.Max(x, y); },
        [&] { return b.Min(x, constant); },
        [&] { return b.Abs(x); },
        [&] { return b.Select(b.Less(constant, b.Scalar(0)), x, y); },
        [&] { return graph::Softmax(b, x, 1); },
        [&] { return graph::Gelu(b, x); },
    };
    pool.push_back(calls[random() % std::size(calls)]());
  }
  return b.Add(pool.back(), any());
}

TEST(Builder, RandomCallsAgreeWithFloatingPoint) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    const auto calls = [=](Builder& b, const Values& x) { return RandomCalls(b, x, seed); };
    ASSERT_LE(ErrorOf(calls, {Normal({4, 4}, 1, seed), Normal({4, 4}, 1, ~seed)}), 5e-3) << seed;
  }
}

TEST(Builder, ALayerWithReluCostsWhatTheDesignSays) {
  const auto layers = [](int count, const graph::LinkProfile& link = {}) {
    return RunBothWays(
               [=](Builder& b, const Values& x) {
                 Value y = x[0];
                 const Value weights = b.Widened(b.AtScale(x[1], 20), 64);
                 for (int i = 0; i < count; ++i) y = b.Relu(b.MatMulTransposed(y, weights));
                 return y;
               },
               {Normal({1, 8}, 1, 1), Normal({8, 8}, 0.3, 2)}, kDefaultFormat, link)
        .cost;
  };
  // Eight elements, so bytes count bits. A comparison with 0 needs one bit less than the width.
  EXPECT_EQ(layers(3).bytes - layers(2).bytes, 120 + 174 + 182);
  EXPECT_EQ(layers(3).rounds - layers(2).rounds, 9);
  EXPECT_EQ(layers(3, kSlowLink).rounds - layers(2, kSlowLink).rounds, 4);
}

TEST(Builder, PoolsASumOfProductsWithoutMaskingItsEntries) {
  using Taps = std::vector<std::vector<int64_t>>;
  const std::vector inputs = {Normal({8, 5, 3}, 3, 1), Normal({8, 5, 3}, 3, 2)};
  const auto pooled = [&](const Taps& taps, bool masked_first) {
    const Results results = RunBothWays(
        [&](Builder& b, const Values& x) {
          const Value product = b.Mul(x[0], x[1]);
          return b.MaxOfTaps(masked_first ? b.Widened(product, 2) : product, 1, taps);
        },
        inputs);
    EXPECT_LE(WorstError(results.secret, results.reference), 1.5 * 0x1p-16);
    EXPECT_LE(WorstError(results.simulated, results.reference), 1.5 * 0x1p-16);
    return results.cost.bytes;
  };
  for (const Taps& taps : {Taps{{0, 2}, {1, 3}}, Taps{{0, 1, 3}, {0, 2, 4}, {1, 3, 4}},
                           Taps{{4}, {3}, {2}, {1}, {0}}, Taps{{3, 1}, {2, 2}}}) {
    EXPECT_LT(pooled(taps, false), pooled(taps, true));
  }
}

TEST(Builder, AllReadersOfASumSeeOneRounding) {
  const auto difference = [](Builder& b, const Values& x) {
    const Value product = b.Mul(x[0], x[1]), rectified = b.Relu(product);
    return b.Sub(b.Relu(b.Widened(product, 2)), rectified);
  };
  EXPECT_EQ(ErrorOf(difference, {Normal({300}, 1, 1), Normal({300}, 1, 2)}), 0);
  const auto negative_part = [](Builder& b, const Values& x) {
    const Value product = b.Mul(x[0], x[0]), rectified = b.Relu(product);
    return b.Sub(product, rectified);
  };
  EXPECT_EQ(ErrorOf(negative_part, {Sweep(0.1, 3, 300)}), 0);
}

TEST(Builder, RescalesASumOfProductsOnceAndExtendsAValueOnce) {
  const Results results = RunBothWays(
      [](Builder& b, const Values& x) {
        return b.Add(b.Add(b.Mul(x[0], x[0]), b.Mul(x[0], x[1])), x[1]);
      },
      {Normal({8}, 1, 1), Normal({8}, 1, 2)}, kDefaultFormat, /*link=*/{});
  EXPECT_EQ(results.cost.bytes, 2 * 4 * 16 + 3 * 40);
  EXPECT_EQ(results.cost.rounds, 2);
}

TEST(Builder, AScaledDownReaderLeavesASumItsPrecision) {
  const auto both = [](Builder& b, const Values& x) {
    const Value product = b.Mul(x[0], x[0]);
    const Value small = b.Relu(b.Mul(product, b.PowerOfTwo(-16)));
    return b.Add(small, b.Relu(product));
  };
  EXPECT_LE(ErrorOf(both, {Normal({50}, 1, 1)}), 1e-4);
}

TEST(Builder, ASoftmaxThatIsPubliclyMaskedThroughoutIsZero) {
  const auto masked = [](Builder& b, const Values& x) {
    return graph::Softmax(b, b.Add(x[0], b.Scalar(-INFINITY)), 0);
  };
  EXPECT_EQ(WorstError(RunBothWays(masked, {Sweep(0, 1, 200)}).secret, Sweep(0, 0, 200)), 0);
}

TEST(Builder, IntegersAndBooleansAreExact) {
  const Tensor p = graph::MakeTensor(DataType::kInt64, {5, 1}, {0, -3, 7, 500000, -500000});
  const Tensor q = graph::MakeTensor(DataType::kInt64, {4}, {0, 7, -3, 499999});
  const Computation cases[] = {
      [](Builder& b, const Values& x) {
        return b.Sub(b.Mul(x[0], x[1]), b.Mul(x[1], b.Scalar(12, DataType::kInt64)));
      },
      [](Builder& b, const Values& x) {
        return b.Or(b.Equal(x[0], x[1]), b.And(b.Less(x[0], x[1]), b.Cast(x[1], DataType::kBool)));
      },
      [](Builder& b, const Values& x) { return b.Sum(b.Less(x[1], x[0]), 0); },
      [](Builder& b, const Values& x) { return b.Less(x[0], b.Scalar(6.5)); },
      [](Builder& b, const Values& x) { return b.OneHot(b.Clip(x[0], 0, 8), 9); }};
  for (const Computation& computation : cases)
    EXPECT_EQ(ErrorOf(computation, {p, q}), 0) << &computation - cases;
}

TEST(Builder, FloorAndCastAreExact) {
  const Tensor whole = Sweep(-50, 50, 101),
               offsets = Floats({5, 1}, {0, 0x1p-16, -0x1p-16, 0.5, 4e6});
  const Tensor x = Builder().Add(Value(whole), Value(offsets)).tensor();
  EXPECT_EQ(ErrorOf([](Builder& b, const Values& v) { return b.Floor(v[0]); }, {x}), 0);
  EXPECT_EQ(
      ErrorOf([](Builder& b, const Values& v) { return b.Cast(v[0], DataType::kInt32); }, {x}), 0);
}

TEST(Builder, RoundingDoesNotBreakTies) {
  const Tensor x = Sweep(-500, 500, 1001), threes = Floats({1}, {3}), zeros = Floats({1}, {0});
  EXPECT_EQ(
      ErrorOf([](Builder& b, const Values& v) { return b.Floor(b.Mul(v[0], v[1])); }, {x, threes}),
      0);
  EXPECT_EQ(
      ErrorOf([](Builder& b, const Values& v) { return b.Equal(b.Mul(v[0], v[1]), b.Scalar(0)); },
              {x, zeros}),
      0);
}

TEST(Builder, RefusesByNameAndCarriesOnHarmlessly) {
  const std::pair<Computation, const char*> cases[] = {
      {[](Builder& b, const Values& x) { return b.Add(x[0], b.Filled({3}, 1)); },
       "do not broadcast"},
      {[](Builder& b, const Values& x) { return b.Slice(x[0], 0, 1, 2); }, "slice"},
      {[](Builder& b, const Values& x) {
         return b.Broadcast(x[0], {1 << 20, 1 << 20, 2});
       },
       "limit"},
      {[](Builder& b, const Values& x) { return b.Add(x[0], b.Scalar(INFINITY)); }, "cannot hold"},
      {[](Builder& b, const Values& x) { return b.Sum(b.Add(x[0], b.Scalar(-INFINITY)), 0); },
       "masked"}};
  for (const auto& [computation, word] : cases) {
    const auto program = ProgramOf(
        [&first = computation](Builder& b, const Values& x) {
          return graph::Standardize(b, graph::Softmax(b, graph::Divide(b, x[0], first(b, x)), 0), 0,
                                    0);
        },
        {Sweep(0, 1, 2)});
    EXPECT_NE(program.status().message().find(word), std::string::npos) << program.status();
  }
}

TEST(Simulator, FindsAValueThatAProtocolWouldWrap) {
  const auto square = [](Builder& b, const Values& x) { return b.Relu(b.Mul(x[0], x[0])); };
  for (const double value : {2000.0, 2100.0}) {
    const std::vector inputs = {Floats({1}, {value})};
    EXPECT_EQ(
        graph::Simulate(*ProgramOf(square, inputs), {}, inputs, nullptr)->overflow.has_value(),
        value > 2048);
  }
}

TEST(Planner, IndependentStepsShareTheirRounds) {
  const auto rounds = [](int branches) {
    return RunBothWays(
               [=](Builder& b, const Values& x) {
                 Value sum = x[0];
                 for (int i = 0; i < branches; ++i)
                   sum = b.Add(sum, b.Relu(b.Add(x[0], b.Scalar(i))));
                 return sum;
               },
               {Normal({10}, 3, 1)}, kDefaultFormat, /*link=*/{})
        .cost.rounds;
  };
  EXPECT_EQ(rounds(1), 6);
  EXPECT_EQ(rounds(20), 6);
}

TEST(Planner, ALongChainHoldsOnlyItsLastLinks) {
  const std::vector inputs = {Normal({4}, 1, 1)};
  const auto chain = [](Builder& b, const Values& x) {
    Value y = x[0];
    for (int i = 0; i < 100'000; ++i) y = b.Sub(x[0], y);
    return y;
  };
  EXPECT_EQ(ErrorOf(chain, inputs), 0);
  EXPECT_EQ(
      graph::MakePlan(*ProgramOf(chain, inputs), graph::Order::kFewestRounds).peak_share_bytes,
      3 * 4 * 16);
}

Value GradientOf(Builder& b, const Values& x, const Computation& f) {
  const Value y = f(b, {b.Watch(x[0]), x[1]});
  return b.Backpropagate(y, Value(Normal(y.shape(), 1, 9)), [](int) {});
}

// The reference's gradient against finite differences, and the private one against that.
void CheckGradient(const Computation& f, const std::vector<Tensor>& inputs) {
  const Results results =
      RunBothWays([&](Builder& b, const Values& x) { return GradientOf(b, x, f); }, inputs);
  Builder b;
  const auto score = [&](int64_t at, double nudge) {
    const Value x = b.Generate(inputs[0].shape(), DataType::kFloat64, [&](int64_t i) {
      return inputs[0].values()[i] + (i == at ? nudge : 0);
    });
    const Value y = f(b, {x, Value(inputs[1])});
    return b.Sum(b.Reshape(b.Mul(y, Value(Normal(y.shape(), 1, 9))), {y.size()}), 0)
        .tensor()
        .values()[0];
  };
  const Value expected = b.Generate(inputs[0].shape(), DataType::kFloat64, [&](int64_t i) {
    return (score(i, 1e-7) - score(i, -1e-7)) / 2e-7;
  });
  EXPECT_LE(WorstError(results.reference, expected.tensor()), 1e-5);
  EXPECT_LE(WorstError(results.secret, expected.tensor()), 5e-3);
}

TEST(Gradient, OfEachKindOfCall) {
  const Computation cases[] = {
      [](Builder& b, const Values& x) {
        return b.MatMul(b.Relu(b.MatMulTransposed(x[0], x[1])), x[0]);
      },
      [](Builder& b, const Values& x) {
        return b.MatMulTransposed(graph::Gelu(b, x[0]), graph::Sigmoid(b, x[0]));
      },
      [](Builder& b, const Values& x) { return graph::Standardize(b, b.Mul(x[0], x[1]), 1, 1e-5); },
      [](Builder& b, const Values& x) {
        return graph::RmsNormalize(b, b.Clip(x[0], -1, 0.8), 0, 1e-5);
      },
      [](Builder& b, const Values& x) {
        return b.Add(graph::Softmax(b, x[0], 1), graph::LogSoftmax(b, x[0], 0));
      },
      [](Builder& b, const Values& x) {
        return b.Sub(graph::ReduceMax(b, x[0], 1), b.CumSum(b.Take(x[0], 1, {0, 0, 3}), 1));
      },
      [](Builder& b, const Values& x) {
        return b.Concat(std::array{b.View(x[0], {3, 3}, {1, 1}, 2), graph::Sin(b, x[0])}, 1);
      },
      [](Builder& b, const Values& x) {
        return graph::Divide(b, x[0], graph::Sqrt(b, b.Add(graph::Exp(b, x[0]), b.Scalar(1))));
      },
      [](Builder& b, const Values& x) {
        return graph::Log(b, b.Add(graph::Pow(b, x[0], b.Scalar(2)), b.Scalar(1)));
      }};
  for (const Computation& f : cases) {
    SCOPED_TRACE(&f - cases);
    CheckGradient(f, {Normal({3, 5}, 1, 1), Normal({3, 5}, 1, 2)});
  }
}

TEST(Gradient, OfAStridedDilatedGroupedConvolution) {
  CheckGradient(
      [](Builder& b, const Values& x) {
        return b.Conv(x[0], x[1], {{2, 1}, {1, 2}, {1, 0}, {3, 1}}, 2);
      },
      {Normal({1, 4, 6, 7}, 1, 1), Normal({6, 2, 3, 2}, 1, 2)});
}

}  // namespace
}  // namespace tercet::testing
