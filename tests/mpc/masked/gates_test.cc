// The protocols that buy rounds with dealt bits.
#include "tests/mpc/masked/protocol_harness.h"

namespace tercet::testing {
namespace {

using Kind = mpc::Multiply::Kind;
using Exact = __int128;

// Past one slice of every protocol, and no multiple of a byte.
constexpr size_t kMany = mpc::kSlice + 67;

Integers AllIntegers(int bits) {
  Integers values;
  for (int64_t v = -(int64_t{1} << bits); v < int64_t{1} << bits; ++v) values.push_back(v);
  return values;
}

// Only small values test the equality of high digits.
Integers OfEverySize(size_t count, int bits, uint64_t seed) {
  Integers x = RandomIntegers(count, bits, seed);
  for (size_t i = 4; i < count; ++i) x[i] >>= i % (bits + 1);
  return x;
}

TEST(ShallowSigns, AreRightAtEveryWidth) {
  for (const mpc::Joins joins : {mpc::Joins::kTwo, mpc::Joins::kOne}) {
    for (int bits = 2; bits <= 63; ++bits) {
      const Integers x = bits <= 10 ? AllIntegers(bits - 1) : OfEverySize(kMany, bits - 1, bits);
      Integers signs, rectified;
      for (const int64_t v : x)
        signs.push_back(v < 0), rectified.push_back(std::max<int64_t>(v, 0));
      const mpc::IsNegative sign{.bits = bits, .joins = joins};
      ASSERT_EQ(Open(RunProtocol(sign, ShareOf(x, bits)), 1), signs) << bits;
      ASSERT_EQ(Open(RunProtocol(mpc::Rectify{bits, bits, joins}, SumOf(x, bits)), bits),
                rectified);
      EXPECT_LE(sign.Cost(1).rounds, joins == mpc::Joins::kOne ? 2 : 3);
    }
  }
}

TEST(Multiply, RoundsThreeNarrowFactorsIntoAWholeWord) {
  for (const auto& [widths, shift] : {std::pair<std::array<int, 3>, int>{{40, 40, 24}, 40},
                                      {{64, 30, 30}, 64},
                                      {{12, 9, 3}, 0},
                                      {{20, 20, 20}, 1}}) {
    std::array<Integers, 3> x;
    mpc::Multiply gate{.shift = shift, .bits = 64};
    for (int f = 0; f < 3; ++f) {
      x[f] = OfEverySize(kMany, widths[f] - 2, f + 1);
      gate.factors.push_back({Kind::kNumber, widths[f]});
    }
    const Shares result = RunProtocol(gate, ShareOf(x[0], widths[0]), ShareOf(x[1], widths[1]),
                                      ShareOf(x[2], widths[2]));
    const Integers got = Open(result, 64);
    double bias = 0;
    for (size_t i = 0; i < kMany; ++i) {
      const Exact product = Exact{x[0][i]} * x[1][i] * x[2][i], floor = product >> shift;
      const Exact rest = product - (floor << shift);
      ASSERT_TRUE(got[i] == floor || (got[i] == floor + 1 && rest != 0)) << shift << " at " << i;
      ASSERT_EQ(result[mpc::kDealer].first[i], 0);
      bias += static_cast<double>(got[i] - floor) - std::ldexp(static_cast<double>(rest), -shift);
    }
    EXPECT_LT(std::abs(bias), 3.5 * std::sqrt(kMany));  // Seven deviations.
  }
}

TEST(Multiply, TakesBitsPublicNumbersAndTestsForZero) {
  const Integers x = RandomIntegers(kMany, 38, 1), counts = RandomIntegers(kMany, 2, 2),
                 numbers = RandomIntegers(kMany, 20, 3);
  Shares constants;
  for (const mpc::PartyId id : mpc::EveryParty(mpc::kTrio)) {
    constants[id] = mpc::Share::Uninitialized(mpc::Form::kMasked, kMany);
    mpc::ShareConstant(id, std::vector<mpc::Word>(numbers.begin(), numbers.end()), constants[id]);
  }
  for (const mpc::Multiply::Factor flag :
       {mpc::Multiply::Factor{Kind::kNumber, 1}, {Kind::kIsZero, 1}, {Kind::kIsZero, 3}}) {
    Integers expected;
    for (size_t i = 0; i < kMany; ++i) {
      const bool is_zero = (counts[i] & mpc::LowMask(flag.bits)) == 0;
      expected.push_back(is_zero == (flag.kind == Kind::kIsZero) ? x[i] * numbers[i] : 0);
    }
    const mpc::Multiply gate{{flag, {Kind::kNumber, 40}, {Kind::kPublic, 64}}, 0, 61};
    EXPECT_EQ(Open(RunProtocol(gate, ShareOf(counts, 8), ShareOf(x, 40), constants), 61), expected);
  }
}

TEST(Multiply, LeavesASumThatIsMaskedWithoutADeal) {
  const Integers x = RandomIntegers(kMany, 18, 1);
  const Shares wide = RunProtocol(mpc::Multiply{{{Kind::kNumber, 20}}, 0, 64}, ShareOf(x, 20));
  const mpc::Rescale opening{.shift = 0, .bits = 64, .of_evaluators = true};
  EXPECT_EQ(Open(RunProtocol(opening, wide), 64), x);
  EXPECT_EQ(opening.Cost(kMany).dealt_bytes, 0);
}

TEST(Tree, FollowsAFunctionWithKinksOverItsWholeRange) {
  for (const int bits : {8, 24, 52}) {
    Integers x = OfEverySize(300, bits - 3, bits);
    for (int repeat = 0; repeat < 8; ++repeat) {
      for (const int64_t v : AllIntegers(4)) x.push_back(v);
    }
    x.push_back((int64_t{1} << (bits - 2)) - 1);
    x.push_back(-x.back());
    const mpc::Tree tree = KinkedTree(bits);
    const Integers got = Open(RunProtocol(tree, ShareOf(x, bits)), 64);
    const std::vector<mpc::Word> words(x.begin(), x.end());
    const std::span<const mpc::Word> inputs[] = {words};
    std::vector<mpc::Word> plain(x.size());
    EXPECT_TRUE(tree.Plain({inputs, plain}));
    for (size_t i = 0; i < x.size(); ++i) {
      const double expected = 16 * Kinked(static_cast<double>(x[i]));
      const double allowed = x[i] >= -8 && x[i] <= 0 ? 2 : 0;
      ASSERT_NEAR(static_cast<double>(got[i]), expected, allowed) << x[i] << " of " << bits;
      ASSERT_NEAR(static_cast<double>(static_cast<int64_t>(plain[i])), expected, allowed) << x[i];
    }
  }
}

TEST(TreeOfSquares, SeesSumsPastAWordAndVariancesBesideLargeMeans) {
  constexpr int64_t kRows = 40, kLength = 33, kInner = 2;
  const mpc::Axis axis{kRows, kLength, kInner};
  const graph::Course course{
      {{0, INFINITY, [](double v) { return std::log2(v + 1); }}}, 16, 100, 1e-4};
  Integers x = RandomIntegers(kRows * kLength * kInner, 36, 1), totals(kRows * kInner);
  std::vector<Exact> squares(totals.size());
  for (int64_t i = 0; i < std::ssize(x); ++i) {
    const int64_t row = i / kLength / kInner, run = row * kInner + i % kInner;
    x[i] = (x[i] >> row) + (row % 2 << 36);
    totals[run] += x[i];
    squares[run] += Exact{x[i]} * x[i];
  }
  for (const bool centred : {false, true}) {
    const mpc::TreeOfSquares protocol{axis, 40, centred ? 46 : 0,
                                      graph::FitTree(course, 1, 0x1p87, 90).value()};
    const Integers got = Open(RunProtocol(protocol, ShareOf(x, 40), ShareOf(totals, 46)), 64);
    for (size_t run = 0; run < totals.size(); ++run) {
      const Exact sum =
          centred ? kLength * squares[run] - Exact{totals[run]} * totals[run] : squares[run];
      ASSERT_NEAR(std::ldexp(got[run], -16), std::log2(static_cast<double>(sum) + 1), 1.2e-4)
          << run;
    }
  }
}

}  // namespace
}  // namespace tercet::testing
