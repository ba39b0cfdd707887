// A quartet's protocols among honest parties: results, costs, and that nothing makes them abort.
#include <gmock/gmock.h>
#include <hwy/targets.h>

#include <numeric>
#include <random>

#include "graph/program/fit_to_quartet.h"
#include "graph/program/planner.h"
#include "tests/graph/quartet/staged_job.h"

namespace tercet::testing {
namespace {

using graph::SlotId;
using ::testing::HasSubstr;
namespace step = graph::step;

constexpr int64_t kSizes[] = {1, 67, mpc::kSlice + 9};

// Below 2^bits in magnitude, with both ends, 0 and -1 first.
Integers Sample(int64_t size, int bits) {
  static std::mt19937_64 random(1);
  const auto most = static_cast<int64_t>(mpc::LowMask(bits));
  Integers values = {most, -most - 1, 0, -1};
  while (std::ssize(values) < size) values.push_back(mpc::ToSigned(random(), bits + 1));
  values.resize(size);
  return values;
}

// The only output. Bytes, rounds and memory have to be as planned.
Integers OutputOf(Sketch& sketch, const std::vector<Integers>& inputs) {
  const graph::Program program = sketch.ForQuartet().value();
  const Ending end = StagedJob(program, inputs).Run();
  int64_t bytes = 0;
  for (const graph::JobResult& result : end.results) {
    bytes += std::reduce(result.bytes_sent_to.begin(), result.bytes_sent_to.end());
    EXPECT_EQ(result.rounds, program.plan.cost.rounds);
    EXPECT_EQ(result.peak_share_bytes, program.plan.peak_share_bytes);
  }
  EXPECT_EQ(bytes, program.plan.cost.bytes);
  return end.outputs.value()[0];
}

template <typename Each>
Integers Mapped(const Integers& x, const Each& each) {
  Integers y;
  for (const int64_t value : x) y.push_back(each(value));
  return y;
}

TEST(Quartet, SignsAreExactAtEveryWidthAndDepth) {
  for (int bits = 2; bits <= 64; ++bits) {
    for (const mpc::Joins joins : mpc::kEveryJoins) {
      const int64_t size = kSizes[(bits + static_cast<int>(joins)) % 3];
      const Integers x = Sample(size, bits - 1);
      Sketch sign(size), relu(size);
      sign.Output(sign.Masked(mpc::IsNegative{bits, 0, bits % 2 == 0, joins}, {sign.Input(bits)}),
                  1);
      EXPECT_EQ(OutputOf(sign, {x}),
                Mapped(x, [&](int64_t v) { return -((v < 0) ^ !(bits % 2)); }));
      const SlotId sum = relu.Sum(step::Convert{}, {relu.Input(bits)});
      relu.Output(
          relu.Masked(mpc::Rescale{0, bits}, {relu.Sum(mpc::Rectify{bits, bits, joins}, {sum})}),
          bits);
      EXPECT_EQ(OutputOf(relu, {x}), Mapped(x, [](int64_t v) { return v < 0 ? 0 : v; })) << bits;
    }
  }
}

TEST(Quartet, WideningIsExactFromEveryWidth) {
  for (int bits = 2; bits < 64; ++bits) {
    const int64_t size = kSizes[bits % 3];
    const Integers x = Sample(size, bits - 2);
    for (const int wide : {bits + 1, 64}) {
      Sketch extend(size), rescale(size);
      extend.Output(extend.Masked(mpc::Extend{bits, wide}, {extend.Input(bits)}), wide);
      EXPECT_EQ(OutputOf(extend, {x}), x) << bits;
      const SlotId sum = rescale.Sum(step::Convert{}, {rescale.Input(bits)});
      rescale.Output(rescale.Masked(mpc::Rescale{0, bits, wide}, {sum}), wide);
      EXPECT_EQ(OutputOf(rescale, {x}), x) << bits;
    }
  }
}

TEST(Quartet, ShiftsAreUnbiasedAndWithinOneAndAHalfUnits) {
  constexpr int64_t kSize = 20'000;
  const Integers x = Sample(kSize, 30), w = Sample(kSize, 20);
  for (const int shift : {1, 2, 20}) {
    Sketch product(kSize), down(kSize);
    const SlotId a = product.Input(60), b = product.Input(60);
    product.Output(product.Masked(mpc::Rescale{shift, 60 - shift}, {product.Product(a, b, 60)}),
                   60 - shift);
    down.Output(down.Masked(step::ShiftDown{shift, 60}, {down.Input(60)}), 60 - shift);
    Integers exact(kSize);
    std::ranges::transform(x, w, exact.begin(), std::multiplies());
    const auto bias = [&](const Integers& y) {
      double total = 0, worst = 0;
      for (int64_t i = 0; i < kSize; ++i) {
        const double error = std::ldexp(y[i] * (int64_t{1} << shift) - exact[i], -shift);
        worst = std::max(worst, std::abs(error));
        total += error;
      }
      EXPECT_LE(worst, 1.5);
      return total / kSize;
    };
    EXPECT_NEAR(bias(OutputOf(product, {x, w})), 0, 0.02) << shift;
    // As in a trio, m's ties go down.
    EXPECT_NEAR(bias(OutputOf(down, {exact})), -std::ldexp(0.5, -shift), 0.03) << shift;
  }
}

TEST(Quartet, AConstantShiftsToTheNearest) {
  for (const int64_t value : {-7, -5, 0, 3, 5, 8}) {
    Sketch s(1);
    s.Output(s.Masked(step::ShiftDown{2, 20}, {s.Constant(value)}), 18);
    EXPECT_EQ(OutputOf(s, {}), Integers{std::lround(static_cast<double>(value) / 4)});
  }
}

TEST(Quartet, ASplineFollowsItsPieces) {
  constexpr int kPieceBits = 17;
  for (const int degree : {2, 3}) {
    // (piece + d)^degree, in every piece.
    auto pieces = std::make_shared<std::vector<mpc::Spline::Polynomial>>(128);
    for (int64_t i = -64; i < 64; ++i) {
      (*pieces)[i & 127] = degree == 2 ? mpc::Spline::Polynomial{i * i, 2 * i, 1, 0}
                                       : mpc::Spline::Polynomial{i * i * i, 3 * i * i, 3 * i, 1};
    }
    const Integers x = Sample(kSizes[2], kPieceBits + 5);
    Sketch s(kSizes[2]);
    const SlotId sum = s.Sum(mpc::Spline{pieces, degree, kPieceBits, 32}, {s.Input(40)});
    s.Output(s.Masked(mpc::Rescale{14, 18}, {sum}), 18);
    const Integers y = OutputOf(s, {x});
    for (size_t i = 0; i < x.size(); ++i)
      ASSERT_NEAR(y[i], std::pow(std::ldexp(x[i], -kPieceBits), degree), 1.5 * degree + 0.2);
  }
}

TEST(Quartet, ALayerWithReluCostsWhatTheDesignSays) {
  Sketch s(8);
  const SlotId x = s.Input(60), w = s.Input(60);
  const SlotId rounded = s.Sum(step::ShiftSum{20}, {s.Product(x, w, 60)});
  s.Output(s.Masked(mpc::Rescale{0, 40, 60}, {s.Sum(mpc::Rectify{40, 39}, {rounded})}), 60);
  const graph::Cost cost = s.ForQuartet()->plan.cost;
  EXPECT_EQ(cost.bytes, 995);
  EXPECT_EQ(cost.rounds, 8);
}

TEST(Quartet, OverflowNeverAborts) {
  for (const int64_t size : kSizes) {
    const graph::Program program = EveryPrimitive(size);
    const Ending end = StagedJob(program, {Sample(size, 14), Sample(size, 14)}).Run();
    EXPECT_EQ(CauseOf(end.statuses), absl::OkStatus());
    EXPECT_TRUE(end.outputs.has_value());
  }
}

// Each party's messages follow from what it holds and gets, so any mix of targets sends these too.
TEST(Quartet, EverySimdTargetSendsTheSameBytes) {
  constexpr int64_t kSide = 48, kSize = kSide * kSide;
  Sketch s(kSize);
  const SlotId x = s.Operand(s.Input(40)), w = s.Operand(s.Input(40));
  const mpc::MatrixShape square{.m = kSide, .k = kSide, .n = kSide};
  // Kernels leave the bits above a narrow ring as suits them.
  s.Output(s.Masked(mpc::Rescale{10, 30, 50}, {s.Sum(step::Product{square, 40}, {x, w})}), 50);
  for (const graph::Program& program : {s.ForQuartet().value(), EveryPrimitive(kSize)}) {
    const StagedJob job(program, {Sample(kSize, 14), Sample(kSize, 14)});
    const Ending first = job.Run();
    ASSERT_TRUE(first.outputs.has_value());
    for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
      hwy::SetSupportedTargetsForTest(target);
      const Ending end = job.Run();
      hwy::SetSupportedTargetsForTest(0);
      EXPECT_TRUE(end.received == first.received) << hwy::TargetName(target);
      EXPECT_EQ(end.results[0].pieces, first.results[0].pieces);
      EXPECT_EQ(end.results[1].pieces, first.results[1].pieces);
    }
  }
}

TEST(Quartet, StepsThatWouldBreakTheRuleAreRefused) {
  using Kind = mpc::Multiply::Kind;
  const auto refusal = [](const std::function<void(Sketch&, SlotId)>& write) {
    Sketch s(1);
    write(s, s.Input(40));
    return std::string{s.ForQuartet().status().message()};
  };
  EXPECT_EQ(refusal([](Sketch& s, SlotId x) {
              s.Masked(mpc::Rescale{4, 16}, {s.Product(x, x, 20)});
            }),
            "");
  const std::function<void(Sketch&, SlotId)> breaches[] = {
      [](Sketch& s, SlotId x) {
        s.Masked(mpc::Rescale{4, 17}, {s.Product(x, x, 20)});
      },
      [](Sketch& s, SlotId x) {
        s.Sum(mpc::Rectify{21, 20}, {s.Product(x, x, 20)});
      },
      [](Sketch& s, SlotId x) {
        s.Sum(mpc::Multiply{{{Kind::kNumber, 40}}, 1, 20}, {x});
      },
      [](Sketch& s, SlotId x) {
        s.Sum(mpc::Multiply{{{Kind::kPublic, 40}}, 0, 20}, {x});
      },
      [](Sketch& s, SlotId x) {
        s.Sum(mpc::Tree{std::make_shared<std::vector<mpc::Tree::Piece>>(), 8, 8}, {x});
      }};
  for (const auto& breach : breaches) EXPECT_THAT(refusal(breach), HasSubstr("cannot check"));
}

}  // namespace
}  // namespace tercet::testing
