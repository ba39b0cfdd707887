#include <cmath>

#include "tests/mpc/masked/protocol_harness.h"

namespace tercet::testing {
namespace {

using mpc::Form;

// Whole slices, a short one, and one that ends inside a byte.
constexpr size_t kSizes[] = {1, 77, 2 * mpc::kSlice + 1003};

// Every value in [-2^bits, 2^bits), each under many masks.
Integers EveryValue(int bits) {
  Integers values;
  for (int repeat = 0; repeat < 32; ++repeat) {
    for (int64_t v = -(1 << bits); v < 1 << bits; ++v) values.push_back(v);
  }
  return values;
}

template <typename F>
Integers Mapped(Integers values, F f) {
  for (int64_t& value : values) value = f(value);
  return values;
}

Integers Signs(const Integers& values) {
  return Mapped(values, [](int64_t v) { return v < 0; });
}

TEST(Protocols, CostTheBitsOfTheDesign) {
  constexpr size_t kBytePerBit = 8;
  EXPECT_EQ((mpc::Rescale{20, 40}.Cost(kBytePerBit).bytes()), 120);
  EXPECT_EQ((mpc::Extend{40, 60}.Cost(kBytePerBit).bytes()), 80);
  EXPECT_EQ(mpc::IsNegative{40}.Cost(kBytePerBit).bytes(), 178);
  EXPECT_EQ(mpc::IsNegative{40}.Cost(kBytePerBit).rounds, 5);
  EXPECT_EQ((mpc::Rescale{20, 40, 60}.Cost(kBytePerBit).bytes()), 182);
  EXPECT_EQ((mpc::Rectify{40, 40}.Cost(kBytePerBit).bytes()), 178 + 120);
  EXPECT_EQ((mpc::Rectify{40, 40}.Cost(kBytePerBit).rounds), 7);
  EXPECT_EQ(mpc::Select{40}.Cost(kBytePerBit).bytes(), 160);
  EXPECT_EQ(mpc::Inject{40}.Cost(kBytePerBit).bytes(), 120);
  EXPECT_EQ((mpc::OneHot{1024, 40}.Cost(kBytePerBit).bytes()), 1024 * 120);
}

TEST(IsNegative, IsRightForEveryValueOfTinyRings) {
  for (int bits = 2; bits <= 10; ++bits) {
    const Integers x = EveryValue(bits - 1);
    EXPECT_EQ(Open(RunProtocol(mpc::IsNegative{bits}, ShareOf(x, bits)), 1), Signs(x)) << bits;
  }
}

TEST(IsNegative, IsRightAtEveryWidthAndSize) {
  for (int bits = 2; bits <= 63; ++bits) {
    for (const size_t size : kSizes) {
      // Shifted by a varying amount, since only small values test the equality of high digits.
      Integers x = RandomIntegers(size, bits - 1, bits);
      for (size_t i = 4; i < size; ++i) x[i] >>= i % bits;
      ASSERT_EQ(Open(RunProtocol(mpc::IsNegative{bits}, ShareOf(x, bits)), 1), Signs(x))
          << bits << " " << size;
    }
  }
}

TEST(IsNegative, TakesAnOffsetAndANegation) {
  const Integers x = EveryValue(5);
  EXPECT_EQ(Open(RunProtocol(mpc::IsNegative{8, -7, true}, ShareOf(x, 8)), 1),
            Mapped(x, [](int64_t v) { return v >= 7; }));
}

Integers Rectified(const Integers& values) {
  return Mapped(values, [](int64_t v) { return std::max<int64_t>(v, 0); });
}

TEST(Rectify, IsRightForEveryValueOfTinyRings) {
  for (int bits = 2; bits <= 10; ++bits) {
    const Integers x = EveryValue(bits - 1);
    for (const int ring : {bits, bits + 1}) {
      EXPECT_EQ(Open(RunProtocol(mpc::Rectify{ring, bits}, SumOf(x, ring)), ring), Rectified(x));
    }
  }
}

TEST(Rectify, IsRightAtEveryWidthAndSize) {
  for (int bits = 2; bits <= 63; ++bits) {
    for (const size_t size : kSizes) {
      Integers x = RandomIntegers(size, bits - 1, bits);
      for (size_t i = 4; i < size; ++i) x[i] >>= i % bits;
      const int ring = bits + bits % 2;
      ASSERT_EQ(Open(RunProtocol(mpc::Rectify{ring, bits}, SumOf(x, ring)), ring), Rectified(x))
          << bits << " " << size;
    }
  }
}

TEST(Extend, KeepsEveryValueOfTinyRings) {
  for (int bits = 2; bits <= 9; ++bits) {
    const Integers x = EveryValue(bits - 2);
    EXPECT_EQ(Open(RunProtocol(mpc::Extend{bits, bits + 3}, ShareOf(x, bits)), bits + 3), x);
  }
}

TEST(Extend, KeepsValuesInWideRings) {
  for (const auto& [from, to] : {std::pair{40, 60}, {22, 41}, {3, 64}, {63, 64}}) {
    for (const size_t size : kSizes) {
      const Integers x = RandomIntegers(size, from - 2, size);
      EXPECT_EQ(Open(RunProtocol(mpc::Extend{from, to}, ShareOf(x, from)), to), x);
    }
  }
}

TEST(SelectAndInject, AreExact) {
  for (const int bits : {1, 2, 7, 40, 64}) {
    for (const size_t size : kSizes) {
      const Integers flags = Mapped(RandomIntegers(size, 8, 1), [](int64_t v) { return v & 1; });
      const Shares bit = ShareOf(flags, 1), x = ShareOf(RandomIntegers(size, 62, 2), bits);
      Integers expected = Open(x, bits);
      for (size_t i = 0; i < size; ++i) expected[i] *= flags[i];
      EXPECT_EQ(Open(RunProtocol(mpc::Select{bits}, bit, x), bits), expected);
      EXPECT_EQ(Open(RunProtocol(mpc::Inject{bits}, bit), bits), flags);
    }
  }
}

TEST(Rescale, IsUnbiasedAndWithinOneAndAHalfUnits) {
  for (const auto& [shift, bits] : {std::pair{20, 40}, {18, 22}, {20, 43}, {1, 8}}) {
    const Integers x = RandomIntegers(100'000, shift + bits - 2, bits);
    const Shares sum = SumOf(x, shift + bits);
    const Integers y = Open(RunProtocol(mpc::Rescale{shift, bits}, sum), bits);
    double total = 0, worst = 0;
    for (size_t i = 0; i < x.size(); ++i) {
      const double error =
          std::ldexp(static_cast<double>(y[i] * (int64_t{1} << shift) - x[i]), -shift);
      total += error;
      worst = std::max(worst, std::abs(error));
    }
    EXPECT_LE(worst, 1.5);
    EXPECT_LT(std::abs(total) / 100'000, 0.015);  // Eight standard errors.
  }
}

TEST(Rescale, WithoutAShiftIsExactFromEitherForm) {
  const Integers x = RandomIntegers(3000, 62, 3);
  for (const Form form : {Form::kMasked, Form::kOperand}) {
    EXPECT_EQ(
        Open(RunProtocol(mpc::Rescale{0, 64}, Converted(ShareOf(x, 64, form), Form::kSum)), 64), x);
  }
}

TEST(Rescale, ExtendsEveryValueOfTinyRings) {
  for (int bits = 2; bits <= 9; ++bits) {
    const Integers x = EveryValue(bits - 2);
    EXPECT_EQ(Open(RunProtocol(mpc::Rescale{0, bits, bits + 3}, SumOf(x, bits)), bits + 3), x);
  }
}

TEST(Rescale, ExtendsToWideRings) {
  for (const auto& [from, to] : {std::pair{40, 60}, {22, 41}, {3, 64}, {63, 64}}) {
    for (const size_t size : kSizes) {
      const Integers x = RandomIntegers(size, from - 2, size);
      EXPECT_EQ(Open(RunProtocol(mpc::Rescale{0, from, to}, SumOf(x, from)), to), x);
    }
  }
  const Integers x = RandomIntegers(kSizes[2], 57, 8);
  const Integers y = Open(RunProtocol(mpc::Rescale{20, 40, 64}, SumOf(x, 60)), 64);
  for (size_t i = 0; i < x.size(); ++i) ASSERT_LE(std::abs(y[i] * (1 << 20) - x[i]), 3 << 19);
}

TEST(ShiftDown, IsWithinOneAndAHalfUnits) {
  const Integers x = RandomIntegers(20'000, 38, 4);
  const Shares shares = ShareOf(x, 40);
  Shares out;
  for (int id = 0; id < mpc::kTrio; ++id) {
    out[id] = mpc::Share::Uninitialized(Form::kMasked, x.size());
    mpc::ShiftDown(id, shares[id], 9, 40, out[id]);
  }
  const Integers y = Open(out, 31);
  for (size_t i = 0; i < x.size(); ++i) ASSERT_LE(std::abs(y[i] * 512 - x[i]), 768);
}

// A constant has no masks, and a value that was scaled up has masks that end in zeros.
TEST(ShiftDown, IsUnbiasedWhereTheMasksEndInZeros) {
  const Integers coarse = RandomIntegers(20'000, 20, 4), fine = RandomIntegers(20'000, 20, 5);
  for (const int zeros : {0, 6, 8, 9, 15}) {
    Shares shares = ShareOf(coarse, 40), out;
    for (int id = 0; id < mpc::kTrio; ++id) {
      for (size_t i = 0; i < coarse.size(); ++i) {
        shares[id].first[i] = (shares[id].first[i] << zeros) + (id == mpc::kDealer ? 0 : fine[i]);
        shares[id].second[i] <<= zeros;
      }
      out[id] = mpc::Share::Uninitialized(Form::kMasked, coarse.size());
      mpc::ShiftDown(id, shares[id], 9, 40, out[id]);
    }
    const Integers y = Open(out, 31);
    int64_t total = 0;
    for (size_t i = 0; i < y.size(); ++i) {
      const int64_t error = y[i] * 512 - (coarse[i] << zeros) - fine[i];
      ASSERT_LE(std::abs(error), zeros < 9 ? 768 : 256) << zeros;
      total += error;
    }
    EXPECT_LT(std::abs(total / std::ssize(y)), 512 / 20) << zeros;
  }
}

TEST(Product, OfTwoOperandsIsExact) {
  const Integers a = RandomIntegers(5000, 30, 5), b = RandomIntegers(5000, 28, 6);
  const Shares x = Converted(ShareOf(a, 61), Form::kOperand), y = ShareOf(b, 64, Form::kOperand);
  Shares z;
  Integers expected(a.size());
  for (int id = 0; id < mpc::kTrio; ++id) {
    z[id] = mpc::Share::Uninitialized(Form::kSum, a.size());
    for (size_t i = 0; i < a.size(); ++i) {
      z[id].first[i] = x[id].first[i] * y[id].first[i];
      expected[i] = a[i] * b[i];
    }
    mpc::FinishProduct(id, z[id].first);
  }
  EXPECT_EQ(Open(z, 61), expected);
}

TEST(OneHot, MarksTheIndex) {
  for (const int64_t slots : {2, 3, 16, 1000, 5000}) {
    const Integers indices =
        Mapped(RandomIntegers(21, 20, slots), [=](int64_t v) { return std::abs(v) % slots; });
    const mpc::OneHot protocol{slots, 13};
    Integers expected(indices.size() * slots);
    for (size_t i = 0; i < indices.size(); ++i) expected[i * slots + indices[i]] = 1;
    EXPECT_EQ(Open(RunProtocol(protocol, ShareOf(indices, protocol.index_bits())), 13), expected);
  }
}

TEST(Spline, EvaluatesAPieceThatHoldsItsArgument) {
  for (const int count : {64, 128, 256}) {
    for (const int piece_bits : {0, 5, 14, 30}) {
      const mpc::Spline spline = CubicSpline(count, piece_bits);
      const Integers x = RandomIntegers(kSizes[2], spline.input_bits() - 2, count);
      const Integers y = Open(RunProtocol(spline, ShareOf(x, spline.input_bits())), 40);
      for (size_t i = 0; i < x.size(); ++i) {
        const double v = std::ldexp(static_cast<double>(x[i]), -piece_bits);
        // A unit from each of four coefficients, and the slope times the fractions' rounding.
        ASSERT_NEAR(std::ldexp(static_cast<double>(y[i]), -14), v * v * v - 50 * v,
                    4.1 + (6 * v * v + 500) * 0x1p-14);
      }
    }
  }
}

TEST(Party, FailsInsteadOfHangingOrSendingWhenAPeerStops) {
  const Shares x = ShareOf(RandomIntegers(100, 30, 7), 40);
  Transcript transcript;
  const absl::Status status = RunParties(
      [&](int id, const mpc::PairKeys& keys, mpc::Link& link) {
        if (id != 2) return absl::OkStatus();
        mpc::Party party = mpc::Party::Create(id, keys, link).value();
        mpc::Extend{40, 60}.Start(std::array{&x[id]})->Send(party, 0);
        return party.Finish();
      },
      &transcript);
  EXPECT_TRUE(absl::IsUnavailable(status));
  EXPECT_EQ(transcript[1][2], "");
}

TEST(Sharing, RefusesWrongSeedsAndPieces) {
  const mpc::Key key = mpc::Key::Random().value();
  EXPECT_FALSE(mpc::ShareReader::Create(1, mpc::kTrio, {key, key}).ok());
  EXPECT_FALSE(mpc::ShareReader::Create(0, mpc::kTrio, {key}).ok());
  EXPECT_FALSE(mpc::Key::FromBytes("short").ok());
  EXPECT_FALSE(mpc::Combine("ab", "abc", 2, 8).ok());
}

}  // namespace
}  // namespace tercet::testing
