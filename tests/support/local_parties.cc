#include "tests/support/local_parties.h"

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "mpc/base/status_macros.h"
#include "mpc/masked/sharing.h"

namespace tercet::testing {
namespace {

struct Network {
  std::mutex mutex;
  std::condition_variable changed;
  std::deque<std::string> frames[mpc::kQuartet][mpc::kQuartet];
  bool finished[mpc::kQuartet] = {};
  Transcript* transcript;
};

class MemoryLink : public mpc::Link {
 public:
  MemoryLink(Network& network, int id) : network_(network), id_(id) {}

  absl::Status Send(int to, std::string frame) override {
    const std::lock_guard lock(network_.mutex);
    if (network_.transcript != nullptr) (*network_.transcript)[to][id_] += frame;
    network_.frames[to][id_].push_back(std::move(frame));
    network_.changed.notify_all();
    return absl::OkStatus();
  }

  absl::StatusOr<std::string> Receive(int from) override {
    std::unique_lock lock(network_.mutex);
    std::deque<std::string>& queue = network_.frames[id_][from];
    network_.changed.wait(lock, [&] { return !queue.empty() || network_.finished[from]; });
    if (queue.empty()) return absl::UnavailableError("the peer has stopped");
    std::string frame = std::move(queue.front());
    queue.pop_front();
    return frame;
  }

  absl::Status Health() override { return absl::OkStatus(); }

 private:
  Network& network_;
  int id_;
};

}  // namespace

mpc::PerParty<absl::Status> RunEach(
    int parties, const std::function<absl::Status(int id, mpc::Link& link)>& party,
    Transcript* transcript) {
  Network network{.transcript = transcript};
  mpc::PerParty<absl::Status> statuses;
  std::vector<std::thread> threads;
  for (const int id : mpc::EveryParty(parties)) {
    threads.emplace_back([&, id] {
      MemoryLink link(network, id);
      statuses[id] = party(id, link);
      const std::lock_guard lock(network.mutex);
      network.finished[id] = true;
      network.changed.notify_all();
    });
  }
  for (std::thread& thread : threads) thread.join();
  return statuses;
}

mpc::PerParty<mpc::PairKeys> TrioKeys() {
  mpc::PerParty<mpc::PairKeys> keys;
  for (int id = 0; id < mpc::kTrio; ++id) {
    const int next = (id + 1) % mpc::kTrio;
    keys[next][id] = keys[id][next] = mpc::Key::Random().value();
  }
  return keys;
}

mpc::PerParty<mpc::GroupKeys> QuartetKeys() {
  mpc::PerParty<mpc::GroupKeys> keys;
  for (int use = 0; use < mpc::kKeyUses; ++use) {
    const mpc::Key key = mpc::Key::Random().value();
    for (const int id : mpc::kAllRoles) {
      if (mpc::HoldsKey(id, use)) keys[id][use] = key;
    }
  }
  return keys;
}

absl::Status CauseOf(const mpc::PerParty<absl::Status>& statuses) {
  absl::Status cause;
  for (const absl::Status& status : statuses) {
    if (cause.ok() || (absl::IsUnavailable(cause) && !status.ok())) cause = status;
  }
  return cause;
}

absl::Status RunParties(
    const std::function<absl::Status(int id, const mpc::PairKeys& keys, mpc::Link& link)>& party,
    Transcript* transcript) {
  const auto keys = TrioKeys();
  return CauseOf(RunEach(
      mpc::kTrio, [&](int id, mpc::Link& link) { return party(id, keys[id], link); }, transcript));
}

absl::StatusOr<Shares> Split(std::span<const mpc::Word> values, int bits, mpc::Form form,
                             int parties) {
  ASSIGN_OR_RETURN(mpc::Splitter splitter, mpc::Splitter::Create(parties));
  ASSIGN_OR_RETURN(const std::string masked, splitter.Mask(values, bits));
  Shares shares;
  for (const int id : mpc::EveryParty(parties)) {
    ASSIGN_OR_RETURN(mpc::ShareReader reader,
                     mpc::ShareReader::Create(id, parties, splitter.SeedsOf(id)));
    size_t read = 0;
    ASSIGN_OR_RETURN(shares[id], reader.Read(values.size(), bits, form, [&](std::span<char> out) {
      read += masked.copy(out.data(), out.size(), read);
      return absl::OkStatus();
    }));
  }
  return shares;
}

}  // namespace tercet::testing
