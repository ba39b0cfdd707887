// Runs one protocol among three in-process parties.
#pragma once

#include <gtest/gtest.h>

#include <random>

#include "graph/circuit/course.h"
#include "mpc/masked/local.h"
#include "mpc/masked/party.h"
#include "mpc/masked/protocol.h"
#include "mpc/masked/sharing.h"
#include "tests/support/local_parties.h"

namespace tercet::testing {

using Integers = std::vector<int64_t>;

// Uniform in [-2^bits, 2^bits), with both ends and the values around zero among them.
inline Integers RandomIntegers(size_t count, int bits, uint64_t seed) {
  std::mt19937_64 random(seed);
  Integers values = {-(int64_t{1} << bits), (int64_t{1} << bits) - 1, 0, -1};
  values.resize(std::min(count, values.size()));
  while (values.size() < count) values.push_back(mpc::ToSigned(random(), bits + 1));
  return values;
}

inline Shares ShareOf(const Integers& values, int bits, mpc::Form form = mpc::Form::kMasked) {
  return Split(std::vector<mpc::Word>(values.begin(), values.end()), bits, form).value();
}

inline Shares Converted(const Shares& x, mpc::Form form) {
  Shares out;
  for (int id = 0; id < mpc::kTrio; ++id) {
    out[id] = mpc::Share::Uninitialized(form, x[id].size());
    mpc::Convert(id, x[id], out[id]);
  }
  return out;
}

// Also checks that each component is the same at both its holders.
inline Integers Open(const Shares& x, int bits) {
  Integers values;
  size_t mismatches = 0;
  for (size_t i = 0; i < x[0].size(); ++i) {
    mpc::Word word = x[0].first[i] + x[1].first[i] + x[2].first[i];
    if (x[0].form == mpc::Form::kMasked) {
      mismatches += x[1].first[i] != x[2].first[i] || x[0].first[i] != x[1].second[i] ||
                    x[0].second[i] != x[2].second[i];
      word = x[1].first[i] - x[0].first[i] - x[0].second[i];
    }
    values.push_back(bits == 1 ? static_cast<int64_t>(word & 1) : mpc::ToSigned(word, bits));
  }
  EXPECT_EQ(mismatches, 0);
  return values;
}

// As a product leaves it: each party's word is random.
inline Shares SumOf(const Integers& values, int bits) {
  Shares sum = Converted(ShareOf(values, bits), mpc::Form::kSum);
  std::mt19937_64 random(std::random_device{}());
  for (size_t i = 0; i < values.size(); ++i) sum[1].first[i] -= sum[0].first[i] = random();
  return sum;
}

inline void RunToEnd(mpc::Party& party, mpc::Protocol& protocol, int rounds) {
  for (int round = 0; round < rounds; ++round) {
    protocol.Send(party, round);
    party.Flush();
    if (!party.is_dealer()) protocol.Receive(party, round);
  }
  protocol.Conclude(party);
}

struct Outcome {
  Shares shares;
  Transcript transcript;
};

// Also checks the traffic and memory against the protocol's declared cost.
template <typename Description, typename... More>
Outcome Record(const Description& description, const Shares& x, const More&... more) {
  const mpc::ProtocolCost cost = description.Cost(x[0].size());
  Outcome out;
  const absl::Status status = RunParties(
      [&](int id, const mpc::PairKeys& keys, mpc::Link& link) {
        mpc::Party party = mpc::Party::Create(id, keys, link).value();
        const std::unique_ptr<mpc::Protocol> protocol =
            description.Start(std::array{&x[id], &more[id]...});
        RunToEnd(party, *protocol, cost.rounds);
        out.shares[id] = protocol->TakeResult();
        EXPECT_EQ(protocol->bytes(), cost.scratch_bytes);
        return party.Finish();
      },
      &out.transcript);
  EXPECT_TRUE(status.ok()) << status;
  EXPECT_EQ(out.transcript[2][0].size(), cost.dealt_bytes + cost.published_bytes);
  EXPECT_EQ(out.transcript[1][0].size(), cost.published_bytes);
  EXPECT_EQ(out.transcript[2][1].size(), cost.swapped_bytes);
  EXPECT_EQ(out.transcript[1][2].size(), cost.swapped_bytes);
  EXPECT_EQ(out.transcript[0][1] + out.transcript[0][2], "");
  return out;
}

template <typename Description, typename... Inputs>
Shares RunProtocol(const Description& description, const Inputs&... inputs) {
  return Record(description, inputs...).shares;
}

// Every piece holds x^3 - 50 x, written around that piece.
inline mpc::Spline CubicSpline(int count, int piece_bits) {
  std::vector<mpc::Spline::Polynomial> pieces(count);
  for (int64_t p = -count / 2; p < count / 2; ++p) {
    pieces[p & (count - 1)] = {p * p * p - 50 * p, 3 * p * p - 50, 3 * p, 1};
  }
  return {std::make_shared<const std::vector<mpc::Spline::Polynomial>>(pieces), 3, piece_bits, 40};
}

// max(x, 0) for integers of `bits`, but x^3 / 64 from -8 to 0, in sixteenths.
inline double Kinked(double x) { return x > 0 ? x : x >= -8 ? x * x * x / 64 : 0; }
inline mpc::Tree KinkedTree(int bits) {
  const double reach = std::ldexp(1, bits - 2) - 1;
  const graph::Course course{
      {graph::Course::Level(-reach, -9, 0), {-8, 0, Kinked}, {0, reach, std::identity(), true}},
      4,
      reach,
      1.0 / 16};
  return graph::FitTree(course, 1, reach, bits).value();
}

}  // namespace tercet::testing
