// The party's parts, in one process.
#include <gmock/gmock.h>

#include <fstream>
#include <future>
#include <thread>

#include "client/local/setup.h"
#include "proto/disk/file.h"
#include "proto/rpc/joint_terms.h"
#include "server/base/settings.h"
#include "server/jobs/sessions.h"
#include "server/limits/job_queue.h"
#include "server/store/stored_model.h"

namespace tercet::server {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;

const Check kPatient = absl::OkStatus;
const Check kImpatient = [] { return absl::CancelledError(); };

class InFolder : public ::testing::Test {
 protected:
  InFolder() {
    std::string pattern = fs::temp_directory_path() / "tercet-test-XXXXXX";
    folder_ = mkdtemp(pattern.data());
  }
  ~InFolder() override { fs::remove_all(folder_); }

  fs::path folder_;
  const proto::Limits limits_ = DefaultLimits();
};

TEST(JobQueue, ASmallJobDoesNotOvertakeALargeOne) {
  Budget sessions(50);
  JobQueue queue(&sessions);
  const Capacity capacity{.memory_bytes = 100, .running_jobs = 8};
  Lease first = queue.Run("client", 60, capacity, kPatient).value();
  std::promise<void> queued;
  std::once_flag once;
  auto large = std::async(std::launch::async, [&] {
    return queue.Run("client", 90, capacity, [&] {
      std::call_once(once, [&] { queued.set_value(); });
      return absl::OkStatus();
    });
  });
  queued.get_future().wait();
  EXPECT_TRUE(absl::IsCancelled(queue.Run("client", 10, capacity, kImpatient).status()));
  first = {};
  EXPECT_TRUE(large.get().ok());

  const Lease state = sessions.Charge(20);
  EXPECT_TRUE(absl::IsResourceExhausted(queue.Run("client", 90, capacity, kPatient).status()));
  EXPECT_EQ(queue.load().memory_bytes, 0);
}

using SessionTurns = InFolder;

TEST_F(SessionTurns, ReadersOverlapAndAWriterIsAlone) {
  Sessions sessions(folder_, limits_);
  const SessionKey key{"client", "model", "id"};
  const auto may = [&](bool write) { return sessions.TakeTurn(key, write, kImpatient).ok(); };
  {
    const auto reader = sessions.TakeTurn(key, false, kPatient);
    EXPECT_TRUE(may(false));
    EXPECT_FALSE(may(true));
  }
  const auto writer = sessions.TakeTurn(key, true, kPatient);
  EXPECT_FALSE(may(false));
  EXPECT_FALSE(may(true));
  EXPECT_TRUE(sessions.TakeTurn({"other", "model", "id"}, true, kImpatient).ok());
}

TEST_F(SessionTurns, AJobThatWasGivenUpCannotOverwriteItsSuccessor) {
  Sessions sessions(folder_, limits_);
  const SessionKey key{"client", "model", "id"};
  const auto state = [](const char* version) {
    return std::make_shared<SessionState>(SessionState{.version = version});
  };
  const auto turn = [](const char* version) {
    proto::Turn turn;
    turn.set_state_version(version);
    return turn;
  };
  const auto late = sessions.Follow(key, turn(""));
  sessions.BeginWrite(key, nullptr, "late");
  sessions.BeginWrite(key, nullptr, "next");
  EXPECT_TRUE(sessions.Keep(key, turn(""), state("next")).ok());
  EXPECT_FALSE(sessions.Keep(key, turn(""), state("late")).ok());
  EXPECT_TRUE(sessions.Follow(key, turn("next")).ok());
  EXPECT_TRUE(absl::IsNotFound(sessions.Follow(key, turn("late")).status()));
}

TEST_F(SessionTurns, FirstStepsCountAtTheOthersThoughTheyAreNeverConfirmed) {
  proto::Limits limits = limits_;
  limits.set_sessions_per_client(2);
  Sessions sessions(folder_, limits);
  const auto first_step = [&](const char* client, const char* id, const char* boot = "boot") {
    const SessionKey key{client, "model", id};
    proto::Turn turn;
    turn.set_boot_id(boot);
    const auto visit = sessions.Follow(key, turn);
    sessions.BeginWrite(key, nullptr, id);
    return sessions.Keep(key, turn, std::make_shared<SessionState>(SessionState{.version = id}));
  };
  EXPECT_TRUE(first_step("client", "a").ok());
  EXPECT_TRUE(first_step("client", "b").ok());
  EXPECT_TRUE(absl::IsResourceExhausted(first_step("client", "c")));
  EXPECT_EQ(sessions.count(), 2);
  EXPECT_TRUE(first_step("client", "b").ok());
  EXPECT_TRUE(first_step("other", "a").ok());
  ASSERT_TRUE(sessions.End({"client", "model", "a"}, kPatient).ok());
  EXPECT_TRUE(first_step("client", "c").ok());
  EXPECT_TRUE(first_step("client", "d", "later boot").ok());
}

using Configs = InFolder;

TEST_F(Configs, MistakesAreRefusedByName) {
  ASSERT_TRUE(client::Init(folder_, {client::TrialAddresses(mpc::kTrio)}).ok());
  const fs::path file = folder_ / "party0/party.pbtxt";
  const std::string good = proto::ReadSmallFile(file).value();
  const auto read = [&](const std::string& from, const std::string& to) {
    std::ofstream(file) << std::string(good).replace(good.find(from), from.size(), to);
    return ReadSettings(file).status();
  };
  EXPECT_EQ(read("# Party", "\xEF\xBB\xBF# Saved with a byte order mark\r\n#"), absl::OkStatus());
  const char* const cases[][3] = {{"version: 1", "version: 2", "later release"},
                                  {"party: 0", "party: 3", "0, 1 or 2"},
                                  {"data:", "date:", "line 7"},
                                  {"127.0.0.1:7101", "127.0.0.1", "HOST:PORT"},
                                  {"party0.key", "absent.key", "absent.key"},
                                  {"party0.key", "../owner/owner.key", "not the key"},
                                  {"party2.crt", "party1.crt", "the same certificate"},
                                  {"client.crt", "party0.key", "not a PEM certificate"},
                                  {"name: \"client\"", "name: \"owner\"", "listed twice"},
                                  {"roles: [CLIENT]", "", "roles"},
                                  {"# limits", "limits { nodes: -1 } #", "limits.nodes"}};
  for (const auto& [from, to, message] : cases) {
    const absl::Status status = read(from, to);
    EXPECT_TRUE(absl::IsInvalidArgument(status)) << to;
    EXPECT_THAT(status.ToString(), HasSubstr(message));
    EXPECT_THAT(status.ToString(), HasSubstr(file));
  }
}

TEST_F(Configs, KeysAreNeverOverwrittenAndStayInTheirOwnFolder) {
  ASSERT_TRUE(client::Init(folder_, {client::TrialAddresses(mpc::kTrio)}).ok());
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder_)) {
    if (entry.path().extension() != ".key") continue;
    EXPECT_EQ(entry.path().stem(), entry.path().parent_path().filename());
  }
  EXPECT_TRUE(absl::IsAlreadyExists(client::Init(folder_, {client::TrialAddresses(mpc::kTrio)})));
  EXPECT_TRUE(absl::IsAlreadyExists(client::Keygen(folder_ / "owner", "owner").status()));
  EXPECT_TRUE(absl::IsInvalidArgument(client::Keygen(folder_, "../up").status()));
}

TEST(Uploads, AGraphOfCountlessEmptyNodesIsRefusedUnparsed) {
  proto::Limits limits = DefaultLimits();
  limits.set_nodes(10);
  std::string bytes;
  for (int i = 0; i < 100'000; ++i) bytes.append("\x1a\x00", 2);
  proto::Graph graph;
  EXPECT_THAT(ParseGraph(bytes, limits, graph).ToString(), HasSubstr("limits.nodes"));
  EXPECT_EQ(graph.nodes_size(), 0);
}

TEST(JointTerms, MustCoverEveryColumnOnce) {
  proto::Signature signature;
  proto::Input& input = *signature.add_inputs();
  input.set_name("x");
  input.mutable_tensor()->set_rank_known(true);
  input.mutable_tensor()->add_dims()->set_size(10);
  signature.add_outputs()->set_name("y");
  const auto check = [&](const std::vector<std::pair<int, int>>& ranges, const char* output = "y") {
    proto::JointTerms terms;
    terms.set_job("j");
    for (const auto& range : ranges) {
      proto::JointPart& part = *terms.add_parts();
      part.set_client("a");
      part.set_begin(range.first);
      part.set_end(range.second);
    }
    terms.add_recipients()->set_client("a");
    terms.mutable_recipients(0)->add_outputs(output);
    return proto::CanonicalTerms(terms, signature).status().ToString();
  };
  EXPECT_EQ(check({{4, 10}, {0, 4}}), "OK");
  EXPECT_THAT(check({}), HasSubstr("nobody supplies input 'x'"));
  EXPECT_THAT(check({{0, 4}, {5, 10}}), HasSubstr("columns 4:5"));
  EXPECT_THAT(check({{0, 4}}), HasSubstr("columns 4:10"));
  EXPECT_THAT(check({{0, 5}, {4, 10}}), HasSubstr("column 4"));
  EXPECT_THAT(check({{0, 11}}), HasSubstr("has 10 columns"));
  EXPECT_THAT(check({{0, 0}, {0, 10}}), HasSubstr("whole"));
  EXPECT_THAT(check({{-1, 10}}), HasSubstr("no range"));
  EXPECT_THAT(check({{0, 0}}, "z"), HasSubstr("no output 'z'"));
}

}  // namespace
}  // namespace tercet::server
