// What each party sees, tested apart from what the parties compute.
//
// An evaluator's messages are private if a pad that it does not hold covers every bit. So these
// tests fix all that the evaluator does hold (the inputs' shares and its own two keys), vary only
// the key of the other two, and require each bit that it receives to be a fair coin of its own.
#include <bitset>
#include <set>

#include "graph/builder/builder.h"
#include "graph/program/planner.h"
#include "graph/program/step.h"
#include "graph/runtime/executor.h"
#include "tests/mpc/masked/protocol_harness.h"

namespace tercet::testing {
namespace {

constexpr size_t kElements = 16;
constexpr size_t kJobs = 512;
using Column = std::bitset<kJobs>;  // One bit of the view, across the jobs.

// A party's side of a job.
using Job = std::function<absl::Status(mpc::PartyId, const mpc::PairKeys&, mpc::Link&)>;

template <typename Description, typename... More>
Job JobOf(Description description, const Shares& x, const More&... more) {
  return [description, &x, &more...](mpc::PartyId id, const mpc::PairKeys& keys, mpc::Link& link) {
    mpc::Party party = mpc::Party::Create(id, keys, link).value();
    RunToEnd(party, *description.Start(std::array{&x[party.id()], &more[party.id()]...}),
             description.Cost(kElements).rounds);
    return party.Finish();
  };
}

template <typename Gate, typename... More>
Job ThenMasked(Gate gate, const Shares& x, const More&... more) {
  return [gate, &x, &more...](mpc::PartyId id, const mpc::PairKeys& keys, mpc::Link& link) {
    mpc::Party party = mpc::Party::Create(id, keys, link).value();
    const auto protocol = gate.Start(std::array{&x[id], &more[id]...});
    RunToEnd(party, *protocol, gate.Cost(kElements).rounds);
    const mpc::Share sum = protocol->TakeResult();
    RunToEnd(party, *mpc::Rescale{0, 16, 0, true}.Start(std::array{&sum}), 1);
    return party.Finish();
  };
}

// With `others_key` set, the other two parties reuse that key: their pads are then as good as gone.
std::vector<Column> ViewOf(int viewer, const Job& job, std::optional<mpc::Key> others_key = {},
                           const std::function<std::string(const Transcript&)>& deduce = nullptr) {
  const mpc::PairKeys own = {mpc::Key::Random().value(), mpc::Key::Random().value(),
                             mpc::Key::Random().value()};
  std::vector<Column> columns;
  for (size_t run = 0; run < kJobs; ++run) {
    Transcript transcript;
    const absl::Status status = RunParties(
        [&](int id, mpc::PairKeys keys, mpc::Link& link) {
          if (id == viewer) {
            keys = own;
          } else {
            keys[viewer] = own[id];
            if (others_key) keys[3 - id - viewer] = others_key;
          }
          return job(id, keys, link);
        },
        &transcript);
    EXPECT_TRUE(status.ok()) << status;
    const std::string view =
        deduce ? deduce(transcript)
               : transcript[viewer][0] + transcript[viewer][1] + transcript[viewer][2];
    columns.resize(8 * view.size());
    for (size_t bit = 0; bit < columns.size(); ++bit)
      columns[bit][run] = view[bit / 8] >> (bit % 8) & 1;
  }
  return columns;
}

// Each bit is balanced, and none follows from a few hundred of its neighbours by XOR, as it would
// where a pad served twice. A uniform view fails with a probability below 1e-9.
bool LooksUniform(const std::vector<Column>& columns) {
  constexpr size_t kWindow = kJobs - 64;
  for (const Column& column : columns) {
    if (std::abs(static_cast<int>(column.count()) - 256) > 91) return false;  // Eight deviations.
  }
  // Equal or opposite bits are looked for at any distance.
  std::set<std::string> seen;
  for (const Column& column : columns) {
    if (!seen.insert((column[0] ? ~column : column).to_string()).second) return false;
  }
  for (size_t first = 0; first < columns.size(); first += kWindow / 2) {
    std::vector<Column> basis = {Column().set()};
    for (size_t i = first; i < std::min(first + kWindow, columns.size()); ++i) {
      Column column = columns[i];
      for (const Column& known : basis) {
        if (column[known._Find_first()]) column ^= known;
      }
      if (column.none()) return false;
      basis.push_back(column);
    }
  }
  return !columns.empty();
}

class ForTwoSecrets : public ::testing::TestWithParam<int64_t> {
 protected:
  const Shares x_ = ShareOf(Integers(kElements, GetParam()), 24);
  const Shares sum_ = SumOf(Integers(kElements, GetParam()), 24);
  const Shares totals_ = ShareOf(Integers(kElements / 2, GetParam()), 24);
  const Shares bit_ = ShareOf(Integers(kElements, GetParam() & 1), 1);

  // A protocol that programs may use does not compile without its examples here.
  using Jobs = std::vector<Job>;
  Jobs Examples(const mpc::Rescale&) {
    return {JobOf(mpc::Rescale{8, 16}, sum_), JobOf(mpc::Rescale{8, 16, 22}, sum_),
            JobOf(mpc::Rescale{0, 16, 0, true}, sum_)};
  }
  Jobs Examples(const mpc::Extend&) { return {JobOf(mpc::Extend{24, 30}, x_)}; }
  Jobs Examples(const mpc::Inject&) { return {JobOf(mpc::Inject{9}, bit_)}; }
  Jobs Examples(const mpc::IsNegative&) {
    Jobs jobs;
    for (const mpc::Joins joins : mpc::kEveryJoins)
      jobs.push_back(JobOf(mpc::IsNegative{.bits = 24, .joins = joins}, x_));
    return jobs;
  }
  Jobs Examples(const mpc::Rectify&) {
    Jobs jobs;
    for (const mpc::Joins joins : mpc::kEveryJoins)
      jobs.push_back(JobOf(mpc::Rectify{24, 23, joins}, sum_));
    return jobs;
  }
  Jobs Examples(const mpc::Select&) { return {JobOf(mpc::Select{24}, bit_, x_)}; }
  Jobs Examples(const mpc::OneHot&) { return {JobOf(mpc::OneHot{5, 4}, x_)}; }
  Jobs Examples(const mpc::Spline&) { return {JobOf(CubicSpline(64, 18), x_)}; }
  // A gate sends party 1 nothing, so here its result is masked too.
  Jobs Examples(const mpc::Multiply&) {
    using enum mpc::Multiply::Kind;
    return {ThenMasked(mpc::Multiply{{{kNumber, 1}, {kNumber, 24}}, 0, 40}, bit_, x_),
            ThenMasked(mpc::Multiply{{{kIsZero, 2}, {kNumber, 24}}, 8, 64}, x_, x_)};
  }
  Jobs Examples(const mpc::Tree&) { return {ThenMasked(KinkedTree(7), x_)}; }
  Jobs Examples(const mpc::TreeOfSquares&) {
    return {ThenMasked(mpc::TreeOfSquares{{8, 2, 1}, 3, 4, KinkedTree(7)}, x_, totals_)};
  }

  // Calls `test` with each example of each primitive that sends.
  template <typename... Primitives>
  void ForEachExample(std::variant<Primitives...>, const std::function<void(const Job&)>& test) {
    const auto walk = [&]<typename T>(const T& primitive) {
      if constexpr (mpc::Interactive<T>) {
        SCOPED_TRACE(::testing::internal::GetTypeName<T>());
        std::ranges::for_each(this->Examples(primitive), test);
      }
    };
    (walk(Primitives{}), ...);
  }
};

INSTANTIATE_TEST_SUITE_P(Privacy, ForTwoSecrets, ::testing::Values(0, -(1 << 22) + 1));

TEST_P(ForTwoSecrets, EveryBitThatAnEvaluatorReceivesIsPadded) {
  ForEachExample(graph::Operation(), [](const Job& job) {
    for (const mpc::PartyId viewer : mpc::kEvaluators)
      EXPECT_TRUE(LooksUniform(ViewOf(viewer, job))) << "at party " << viewer;
    EXPECT_TRUE(ViewOf(mpc::kDealer, job).empty());
  });
}

// The last two messages together give party 2 the sign under a coin, which no test of one direction
// would see. Merely negating under the coin would give away each 0, the first of these values.
TEST(Privacy, TheSignThatRectifyOpensIsAFairCoin) {
  constexpr size_t kPlaneBytes = kElements / 8;
  const auto opened = [](const Transcript& transcript) {
    std::string signs = transcript[2][1].substr(transcript[2][1].size() - kPlaneBytes);
    for (size_t i = 1; i <= kPlaneBytes; ++i) *(signs.end() - i) ^= *(transcript[1][2].end() - i);
    return signs;
  };
  // The last three overflow the bits that are compared.
  const Shares x = SumOf({0, 0, 0, -1, -1, 1, 1, 2, -2, 999, -999, (1 << 19) - 1, -(1 << 19),
                          1 << 19, 1 << 20, -(1 << 23)},
                         24);
  for (const int viewer : {1, 2}) {
    for (const mpc::Joins joins : mpc::kEveryJoins)
      EXPECT_TRUE(LooksUniform(ViewOf(viewer, JobOf(mpc::Rectify{24, 20, joins}, x), {}, opened)));
  }
}

TEST_P(ForTwoSecrets, TheTestFailsWhenThePadsAreRemoved) {
  ForEachExample(graph::Operation(), [](const Job& job) {
    for (const mpc::PartyId viewer : mpc::kEvaluators)
      EXPECT_FALSE(LooksUniform(ViewOf(viewer, job, mpc::Key::Random().value())));
  });
}

TEST_P(ForTwoSecrets, TheTestFailsWhenOnePadIsMissingOrServesTwice) {
  const std::vector<Column> view = ViewOf(2, JobOf(mpc::Select{24}, bit_, x_));
  std::vector<Column> missing = view, twice = view;
  missing[100].reset();
  twice[100] = ~view[900];
  EXPECT_TRUE(LooksUniform(view));
  EXPECT_FALSE(LooksUniform(missing));
  EXPECT_FALSE(LooksUniform(twice));
}

// x + x on 8 rows, so that every message fills its bytes, with the flag and all that it withholds.
graph::Program FlaggedDoubling() {
  graph::Circuit circuit;
  graph::Promises promises(circuit, 8);
  graph::Builder builder(circuit, &promises);
  graph::Program& program = circuit.program();
  program.origins.resize(1);
  builder.set_format({0, graph::Encoding{0, 12}.limit()});
  const graph::Value x = builder.BindInput(
      program.inputs.emplace_back(graph::Port{"x", DataType::kFloat32, {8}, {0, 12}}));
  promises.tally().BeginRows(0, 8, {&program.inputs[0].slot, 1});
  builder.Emit(builder.Add(x, x), program.outputs.emplace_back());
  builder.CountFaults();
  promises.Conclude();
  graph::RemoveDeadSteps(program);
  program.plan = graph::MakePlan(program, graph::Order::kFewestRounds);
  return program;
}

TEST(Privacy, NoPartyCanTellWhetherTheFlagIsUp) {
  const graph::Program program = FlaggedDoubling();
  for (const int64_t value : {1, 1000}) {
    const Shares x = ShareOf(Integers(8, value), 12);
    mpc::PerParty<std::string> pieces;
    const Job job = [&](mpc::PartyId id, const mpc::PairKeys& keys, mpc::Link& link) {
      const auto result =
          graph::Execute(program, {id, keys, &link}, {}, {{graph::SharePtr(), &x[id]}});
      if (result.ok()) pieces[id] = result->flag_piece;
      return result.status();
    };
    for (const mpc::PartyId viewer : mpc::kEvaluators) {
      // Its own piece of the flag follows from this view and its keys, and so tells it no more.
      EXPECT_TRUE(LooksUniform(ViewOf(viewer, job)));
      EXPECT_FALSE(LooksUniform(ViewOf(viewer, job, mpc::Key::Random().value())));
    }
    EXPECT_TRUE(ViewOf(mpc::kDealer, job).empty());
    EXPECT_EQ(mpc::Combine(pieces[1], pieces[2], 8, 1).value()[0] != 0, value == 1000);
  }
}

// What a client sends an evaluator, and each piece of what it gets back.
TEST_P(ForTwoSecrets, InputsAndOutputPiecesAreUniformAndNeverRepeat) {
  const std::vector<mpc::Word> secret(kElements, GetParam());
  std::vector<Column> views[3];
  for (size_t run = 0; run < kJobs; ++run) {
    std::string seen[3] = {mpc::Splitter::Create(mpc::kTrio)->Mask(secret, 24).value()};
    ASSERT_TRUE(RunParties([&](int id, const mpc::PairKeys& keys, mpc::Link& link) {
                  if (id != mpc::kDealer)
                    seen[id] = mpc::Party::Create(id, keys, link)->Release(x_[id], 24);
                  return absl::OkStatus();
                }).ok());
    for (int i = 0; i < 3; ++i) {
      views[i].resize(24 * kElements);
      for (size_t bit = 0; bit < views[i].size(); ++bit)
        views[i][bit][run] = seen[i][bit / 8] >> (bit % 8) & 1;
    }
  }
  for (const std::vector<Column>& view : views) EXPECT_TRUE(LooksUniform(view));
}

TEST(Privacy, NoPadRepeatsWithinAJobOrBetweenTwo) {
  // With zero masks and zero values, what is sent is the bare pads.
  const Shares zeros = {mpc::Share::Zeros(3 * mpc::kSlice), mpc::Share::Zeros(3 * mpc::kSlice),
                        mpc::Share::Zeros(3 * mpc::kSlice)};
  for (const int viewer : {1, 2}) {
    std::set<std::string> pads;
    size_t count = 0;
    for (const int bits : {64, 64, 40, 40, 13}) {
      const Transcript transcript = Record(mpc::Select{bits}, zeros, zeros).transcript;
      const std::string view = transcript[viewer][0] + transcript[viewer][3 - viewer];
      for (size_t i = 0; i < view.size(); i += 8, ++count) pads.insert(view.substr(i, 8));
    }
    EXPECT_EQ(pads.size(), count);
    EXPECT_GT(count, 0);
  }
}

}  // namespace
}  // namespace tercet::testing
