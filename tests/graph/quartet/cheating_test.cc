// One party changes what it sends. The product's code is as it ships; only its links are changed.
#include <gmock/gmock.h>

#include <deque>
#include <set>

#include "mpc/base/status_macros.h"
#include "mpc/channel/failed_check.h"
#include "tests/graph/quartet/staged_job.h"

namespace tercet::testing {
namespace {

using mpc::Check;
using mpc::PartyId;

constexpr int64_t kElements = 8;  // Every message then fills whole bytes, and one at least.
constexpr size_t kTagBytes = 16;
// Another sign, and then an overflow.
constexpr int64_t kOtherSecrets[] = {-45, 9000};

// Flips one bit of what the party sends to one peer.
class Flipper : public Detour {
 public:
  Flipper(PartyId victim, size_t byte) : victim_(victim), byte_(byte) {}

  absl::Status Send(PartyId to, std::string frame) override {
    if (to == victim_) {
      if (byte_ - sent_ < frame.size()) frame[byte_ - sent_] ^= static_cast<char>(1 << byte_ % 8);
      sent_ += frame.size();
    }
    return Detour::Send(to, std::move(frame));
  }

 private:
  const PartyId victim_;
  const size_t byte_;
  size_t sent_ = 0;
};

// An evaluator that goes on from its own lie. It waits for the other's swap, and changes its own
// and its copy of the other's by the same amount, so that both get the same wrong m.
class ConsistentLiar : public Detour {
 public:
  ConsistentLiar(PartyId id, int round) : other_(mpc::OtherEvaluator(id)), round_(round) {}

  absl::Status Send(PartyId to, std::string frame) override {
    if (to == other_ && round_-- == 0) {
      ASSIGN_OR_RETURN(early_, Detour::Receive(other_));
      for (size_t bit = 0; bit < 8 * frame.size() && !lied; ++bit) {
        const auto mask = static_cast<char>(1 << bit % 8);
        lied = ((frame[bit / 8] ^ (*early_)[bit / 8]) & mask) == 0;
        if (lied) frame[bit / 8] ^= mask, (*early_)[bit / 8] ^= mask;
      }
    }
    return Detour::Send(to, std::move(frame));
  }

  absl::StatusOr<std::string> Receive(PartyId from) override {
    if (from == other_ && early_) return *std::exchange(early_, std::nullopt);
    return Detour::Receive(from);
  }

  bool lied = false;

 private:
  const PartyId other_;
  int round_;
  std::optional<std::string> early_;
};

// A faulty party 3, which sends the third tag without waiting for party 2 to accept the first.
class HastyParty3 : public Detour {
 public:
  explicit HastyParty3(const StagedJob& job) : job_(job) {}

  absl::StatusOr<std::string> Receive(PartyId from) override {
    if (from == mpc::kSecondEvaluator) return job_.TagOf(mpc::kLogOfEvaluators, dealt_);
    absl::StatusOr<std::string> frame = Detour::Receive(from);
    if (from == mpc::kFirstEvaluator) dealt_ += frame.value_or("");
    return frame;
  }

 private:
  const StagedJob& job_;
  std::string dealt_;
};

class Cheating : public ::testing::TestWithParam<PartyId> {
 protected:
  size_t DataBytes(PartyId from, PartyId to) const {
    return honest_.results[from].bytes_sent_to[to];
  }

  // Whether the party got a tag that it could not have worked out for itself.
  bool IsSurprised(PartyId cheat, const Ending& end) const {
    const auto differs = [&](PartyId from, const std::string& own) {
      const std::string tag = end.received[cheat][from].substr(
          std::min(DataBytes(from, cheat), end.received[cheat][from].size()), kTagBytes);
      return !tag.empty() && tag != own;
    };
    const auto dealt = [&](PartyId from) {
      return end.received[cheat][from].substr(0, DataBytes(from, cheat));
    };
    if (cheat == 0) return differs(3, honest_.received[0][3]);  // It gets no data.
    if (cheat == 2) return differs(3, job_.TagOf(mpc::kLogOfDealers, dealt(0)));
    return cheat == 3 && differs(2, job_.TagOf(mpc::kLogOfEvaluators, dealt(1)));
  }

  static Ending WithFlip(const StagedJob& job, PartyId cheat, PartyId victim, size_t byte,
                         Detour* at_party3 = nullptr) {
    Flipper flipper(victim, byte);
    mpc::PerParty<Detour*> detours{nullptr, nullptr, nullptr, at_party3};
    detours[cheat] = &flipper;
    return job.Run(detours);
  }

  static bool AnyHonestReleases(PartyId cheat, const Ending& end) {
    return std::ranges::any_of(mpc::kAllRoles,
                               [&](PartyId id) { return id != cheat && end.statuses[id].ok(); });
  }

  const graph::Program program_ = EveryPrimitive(kElements);
  const StagedJob job_{program_, {Integers(kElements, 20), Integers(kElements, 12)}};
  const Ending honest_ = job_.Run();
};

TEST_F(Cheating, TheProgramHasEveryProtocolOfAQuartet) {
  std::set<size_t> used;
  for (const graph::Step& step : program_.steps) used.insert(step.operation.index());
  [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
    for (const auto& [index, is_protocol] : {std::pair{
             kIndex,
             mpc::checked::Interactive<std::variant_alternative_t<kIndex, graph::Operation>>}...}) {
      EXPECT_TRUE(!is_protocol || used.contains(index)) << index;
    }
  }
  (std::make_index_sequence<std::variant_size_v<graph::Operation>>());
  EXPECT_TRUE(honest_.outputs.has_value());
  for (const PartyId id : mpc::kAllRoles) EXPECT_FALSE(IsSurprised(id, honest_));
}

TEST_P(Cheating, AnyChangedByteStopsTheJobWhereverTheSecretsLie) {
  const PartyId cheat = GetParam();
  const StagedJob others[] = {job_.Plus(kOtherSecrets[0]), job_.Plus(kOtherSecrets[1])};
  size_t tried = 0;
  for (const PartyId victim : mpc::kAllRoles) {
    for (size_t byte = 0; byte < honest_.received[victim][cheat].size(); ++byte, ++tried) {
      SCOPED_TRACE(::testing::Message() << "byte " << byte << " to party " << victim);
      const Ending end = WithFlip(job_, cheat, victim, byte),
                   other = WithFlip(others[byte % 2], cheat, victim, byte);
      ASSERT_FALSE(end.outputs.has_value());
      ASSERT_EQ(end.statuses, other.statuses);
      ASSERT_TRUE(mpc::IsFailedCheck(CauseOf(end.statuses)));
      ASSERT_FALSE(IsSurprised(cheat, end) || IsSurprised(cheat, other));
      if (byte >= DataBytes(cheat, victim)) continue;
      ASSERT_FALSE(AnyHonestReleases(cheat, end));
      ASSERT_EQ(CauseOf(end.statuses),
                mpc::FailedCheck(cheat == 0 ? Check::kDealsOfDealers : Check::kDealsOfEvaluators));
    }
  }
  EXPECT_GT(tried, 2 * kTagBytes);
}

INSTANTIATE_TEST_SUITE_P(EachParty, Cheating, ::testing::ValuesIn(mpc::kAllRoles));

TEST_F(Cheating, AnEvaluatorThatGoesOnFromItsLieFailsTheThirdStep) {
  int lies = 0;
  for (const PartyId cheat : mpc::kEvaluators) {
    for (int round = 0; round < program_.plan.cost.rounds; ++round) {
      for (const int64_t difference : {int64_t{0}, kOtherSecrets[0], kOtherSecrets[1]}) {
        ConsistentLiar liar(cheat, round);
        mpc::PerParty<Detour*> detours{};
        detours[cheat] = &liar;
        const Ending end = job_.Plus(difference).Run(detours);
        if (!liar.lied) continue;  // The two swaps differed in every bit.
        ++lies;
        EXPECT_EQ(end.statuses[0], mpc::FailedCheck(Check::kSwaps)) << round;
        EXPECT_FALSE(AnyHonestReleases(cheat, end));
        EXPECT_FALSE(IsSurprised(cheat, end));
      }
    }
  }
  EXPECT_GT(lies, 5 * program_.plan.cost.rounds);
}

TEST_F(Cheating, AThirdTagThatComesEarlyIsNoticedAndWouldLeak) {
  const StagedJob other = job_.Plus(kOtherSecrets[0]);
  int leaks = 0, surprises = 0;
  for (size_t byte = 0; byte < DataBytes(0, 2); byte += 7) {
    HastyParty3 hasty(job_), hasty_again(other);
    const Ending end = WithFlip(job_, 0, 2, byte, &hasty),
                 with_other_secrets = WithFlip(other, 0, 2, byte, &hasty_again);
    leaks += end.received[0][3] != with_other_secrets.received[0][3];
    surprises += IsSurprised(0, end);
  }
  EXPECT_GT(surprises, 0);
  EXPECT_GT(leaks, 0);
}

TEST_F(Cheating, ASpareByteFailsACheck) {
  struct Padder : Detour {
    absl::Status Send(PartyId to, std::string frame) override {
      if (to == victim && !std::exchange(done, true)) frame += '\0';
      return Detour::Send(to, std::move(frame));
    }
    PartyId victim = 0;
    bool done = false;
  };
  for (const auto& [cheat, victim] : {std::pair{0, 2}, {1, 2}, {2, 1}, {1, 3}}) {
    Padder padder;
    padder.victim = victim;
    mpc::PerParty<Detour*> detours{};
    detours[cheat] = &padder;
    const Ending end = job_.Run(detours);
    EXPECT_TRUE(mpc::IsFailedCheck(end.statuses[victim])) << cheat << " to " << victim;
    EXPECT_FALSE(AnyHonestReleases(cheat, end));
  }
}

// What a party receives, over fresh draws of one key while all else stays the same.
class Views : public Cheating {
 protected:
  static constexpr size_t kSpareRuns = 64;

  // Every live bit is as often set as not, and none is an XOR of others.
  bool LookUniform(PartyId viewer, mpc::KeyUse varied, bool cheats) const {
    const graph::Program one = EveryPrimitive(1);
    StagedJob job(one, {{20}, {12}});
    const Ending honest = job.Run();
    size_t live_bits = 0;
    for (const PartyId from : mpc::kAllRoles) live_bits += DataBytes(from, viewer);
    std::vector<std::string> views;
    for (size_t run = 0; run < live_bits + kSpareRuns; ++run) {
      job.Redraw(varied);
      const Ending end = cheats ? WithFlip(job, viewer, mpc::OtherEvaluator(viewer), 0) : job.Run();
      std::string& view = views.emplace_back();
      for (const PartyId from : mpc::kAllRoles)
        view += end.received[viewer][from].substr(0, honest.results[from].bytes_sent_to[viewer]);
    }
    return BalancedBits(views) == live_bits && AffineRank(views) == live_bits;
  }

 private:
  static bool Bit(const std::string& view, size_t bit) { return view[bit / 8] >> bit % 8 & 1; }

  static size_t BalancedBits(const std::vector<std::string>& views) {
    const auto runs = static_cast<double>(views.size());
    size_t balanced = 0;
    for (size_t bit = 0; bit < 8 * views[0].size(); ++bit) {
      const auto set = std::ranges::count_if(views, [&](auto& view) { return Bit(view, bit); });
      balanced += std::abs(static_cast<double>(set) - runs / 2) < 3.5 * std::sqrt(runs);
    }
    return balanced;
  }

  static size_t AffineRank(const std::vector<std::string>& views) {
    const auto add = [](std::string& to, const std::string& other) {
      for (size_t i = 0; i < to.size(); ++i) to[i] ^= other[i];
    };
    std::map<size_t, std::string> by_first_bit;
    for (std::string view : views) {
      add(view, views[0]);
      for (size_t bit = 0; bit < 8 * view.size(); ++bit) {
        if (!Bit(view, bit)) continue;
        const auto [row, is_new] = by_first_bit.try_emplace(bit, view);
        if (is_new) break;
        add(view, row->second);
      }
    }
    return by_first_bit.size();
  }
};

TEST_F(Views, AreUniformUnderThePadsThatAPartyLacksWhateverItSends) {
  for (const bool cheats : {false, true}) {
    EXPECT_TRUE(LookUniform(1, mpc::kPadsOfSecondEvaluator, cheats));
    EXPECT_TRUE(LookUniform(2, mpc::kPadsOfFirstEvaluator, cheats));
  }
  EXPECT_TRUE(LookUniform(3, mpc::kPadsOfMirror, false));
  EXPECT_FALSE(mpc::HoldsKey(1, mpc::kPadsOfSecondEvaluator));
  EXPECT_FALSE(mpc::HoldsKey(2, mpc::kPadsOfFirstEvaluator));
  EXPECT_FALSE(mpc::HoldsKey(3, mpc::kPadsOfMirror));
}

TEST_F(Views, AreNotUniformUnderOtherPads) {
  EXPECT_FALSE(LookUniform(2, mpc::kPadsOfSecondEvaluator, false));
}

TEST_F(Views, OfParty0DoNotDependOnTheSecrets) {
  EXPECT_EQ(job_.Plus(kOtherSecrets[1]).Run().received[0], honest_.received[0]);
}

}  // namespace
}  // namespace tercet::testing
