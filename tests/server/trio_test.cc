// Three servers in the test's own process, which can give them what no config can, and read their
// memory.
#include <gmock/gmock.h>

#include <fstream>
#include <set>
#include <thread>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "client/core/internals.h"
#include "client/local/process.h"
#include "client/local/setup.h"
#include "server/peers/protocol.h"
#include "server/rpc/server.h"
#include "tests/integration/models.h"

namespace tercet::server {
namespace {

using ::testing::HasSubstr;

constexpr uint32_t kNow = graph::kNewestRevision;

class InProcessTrio : public ::testing::Test {
 protected:
  InProcessTrio() {
    absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
    std::string pattern = std::filesystem::temp_directory_path() / "tercet-test-XXXXXX";
    folder_ = mkdtemp(pattern.data());
    EXPECT_TRUE(client::Init(folder_, {.addresses = client::FreeAddresses(3).value()}).ok());
    owner_ = Client::Connect(folder_ / "owner/client.pbtxt").value();
    for (const mpc::PartyId party : mpc::EveryParty(mpc::kTrio)) Restart(party, kNow, kNow);
    EXPECT_TRUE(AllSay(""));
    const auto deployed = ClientInternals::Deploy(*owner_, "m", testing::Scaler(2), {});
    EXPECT_EQ(deployed.status(), absl::OkStatus());
  }
  ~InProcessTrio() override {
    servers_ = {};
    std::filesystem::remove_all(folder_);
  }

  void Restart(mpc::PartyId party, uint32_t oldest, uint32_t newest) {
    servers_[party].reset();
    Settings settings =
        ReadSettings(folder_ / absl::StrCat("party", party, "/party.pbtxt")).value();
    settings.oldest_protocol = oldest;
    settings.newest_protocol = newest;
    servers_[party] = Server::Start(std::move(settings)).value();
  }

  // Whether every party's status comes to end with this problem, or for "" to be ready.
  bool AllSay(const std::string& problem) const {
    const auto says = [&](const PartyStatus& party) {
      return problem.empty() ? party.ready.ok() : absl::EndsWith(party.ready.message(), problem);
    };
    for (int attempt = 0; attempt < 1500; ++attempt) {
      if (std::ranges::all_of(TrioStatus(owner_->Status()[0]), says)) return true;
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    }
    return false;
  }

  absl::StatusOr<double> Double(double x) const {
    ASSIGN_OR_RETURN(const InferResult result, owner_->Infer("m", testing::X(x)));
    return std::round(result.outputs[0].second.values()[0]);
  }

  std::filesystem::path folder_;
  mpc::PerParty<std::unique_ptr<Server>> servers_;
  std::optional<Client> owner_;
};

TEST_F(InProcessTrio, ServesWhileItsPartiesUpgradeOneAtATime) {
  for (const mpc::PartyId party : {mpc::kLeader, mpc::kDealer}) {
    Restart(party, kNow, kNow + 1);
    ASSERT_TRUE(AllSay(""));
    EXPECT_EQ(Double(party + 1), absl::StatusOr<double>(2 * party + 2));
  }
  EXPECT_EQ(ClientInternals::Deploy(*owner_, "n", testing::Scaler(2), {}).status(),
            absl::OkStatus());
}

TEST_F(InProcessTrio, NamesThePartyThatIsTooFarBehind) {
  Restart(mpc::kDealer, kNow + 1, kNow + 2);
  Restart(mpc::kLeader, kNow, kNow + 1);
  EXPECT_TRUE(AllSay("; upgrade party 2"));
  EXPECT_THAT(Double(1).status().ToString(), HasSubstr("upgrade party 2"));
  Restart(mpc::kDealer, kNow, kNow);
  ASSERT_TRUE(AllSay(""));
  EXPECT_EQ(Double(1), absl::StatusOr<double>(2));
}

TEST(Protocol, IsTheNewestThatAllSpeak) {
  const auto agree = [](const std::vector<std::pair<int, int>>& ranges) {
    std::vector<proto::Greeting> greetings;
    for (const auto& [oldest, newest] : ranges) {
      proto::Greeting& greeting = greetings.emplace_back();
      greeting.set_party(std::ssize(greetings) - 1);
      greeting.set_oldest_protocol(oldest);
      greeting.set_protocol(newest);
    }
    return AgreeOnProtocol(greetings);
  };
  EXPECT_EQ(agree({{3, 4}, {3, 3}, {3, 5}}).value(), 3);
  EXPECT_EQ(agree({{3, 4}, {4, 5}, {3, 5}}).value(), 4);
  // The first release says only "protocol 2".
  EXPECT_THAT(agree({{0, 2}, {3, 3}, {0, 2}}).status().ToString(),
              ::testing::EndsWith("upgrade party 0 and party 2"));
}

// A sanitizer's shadow memory is too large to read.
#ifndef TERCET_DEBUG_CHECKS
// The keys of the Hellos for this upload that lie anywhere in the process's writable memory.
std::set<std::string> KeysInMemory(const std::string& upload_id_start) {
  // In a Hello, the key's 16 bytes lie between its own tag and length and the upload's.
  const std::string after = "\x22\x10" + upload_id_start;
  std::set<std::string> keys;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    char* rest = nullptr;
    const uint64_t begin = strtoull(line.c_str(), &rest, 16);
    const uint64_t end = strtoull(rest + 1, &rest, 16);
    if (rest[2] != 'w') continue;
    std::string bytes(end - begin, '\0');
    std::ifstream("/proc/self/mem").seekg(begin).read(bytes.data(), std::ssize(bytes));
    for (size_t at = 17; (at = bytes.find(after, at + 1)) != std::string::npos;) {
      if (bytes.compare(at - 18, 2, "\x1a\x10") == 0) keys.insert(bytes.substr(at - 16, 16));
    }
  }
  return keys;
}

TEST_F(InProcessTrio, KeepsNoPairKeysButThoseInTlssOwnBuffers) {
  const std::filesystem::directory_iterator uploads(folder_ / "party0/data/uploads");
  const std::string upload_id = absl::HexStringToBytes(uploads->path().stem().string());
  for (int job = 0; job < 20; ++job) ASSERT_EQ(Double(1).status(), absl::OkStatus());
  // Each of the three connections that carry Hellos may have one in a buffer at either end.
  EXPECT_LE(KeysInMemory(upload_id).size(), 6);

  proto::Hello unwiped;
  unwiped.set_key("0123456789abcdef");
  unwiped.set_upload_id(upload_id);
  const std::string control = unwiped.SerializeAsString();
  EXPECT_TRUE(KeysInMemory(upload_id).contains(unwiped.key()));
}
#endif

}  // namespace
}  // namespace tercet::server
