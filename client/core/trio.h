#pragma once

#include <map>

#include "absl/synchronization/mutex.h"
#include "client/core/roles.h"
#include "proto/party.pb.h"
#include "proto/rpc/transport.h"
#include "tercet/client.h"

namespace tercet::client {

using Clock = std::chrono::steady_clock;

// What ends a call early. One deadline covers all its attempts.
struct CallLimits {
  explicit CallLimits(const CallOptions& options);

  absl::Status Check() const;

  std::optional<Clock::time_point> deadline;
  std::stop_token stop;
};

// Three parties or, in a quartet, four; and what is known of their models. Thread-safe.
class Trio {
 public:
  using Description = std::shared_ptr<const proto::ModelDescription>;

  Trio(const proto::Credentials& own, std::span<const proto::PinnedEndpoint> parties);

  int size() const { return static_cast<int>(connections_.size()); }
  bool is_quartet() const { return size() == mpc::kQuartet; }
  std::span<const PartyId> members() const { return mpc::EveryParty(size()); }

  proto::Connection& connection(PartyId party) { return *connections_[party]; }

  // A connection that broke while it was idle is only found out by the next call, which fails at
  // once. So this reconnects and makes a second attempt after a quick Unavailable.
  absl::Status WithReconnect(const std::function<absl::Status()>& attempt);

  GroupStatus Status(const CallLimits& limits);
  // As a trio's leader has them, with any party's damage. An empty name lists all.
  absl::StatusOr<std::vector<Description>> ListModels(const std::string& name,
                                                      const CallLimits& limits);
  // Asks the parties, and remembers the answer.
  absl::StatusOr<Description> Describe(const std::string& name, const CallLimits& limits);
  // Null if it is not known. The model may have been replaced since.
  Description Remembered(const std::string& name);
  void Forget(const std::string& name);
  // The model that a deploy would replace, from any party whose copy is whole; null if none is.
  absl::StatusOr<Description> FindReplaced(const std::string& name, const CallLimits& limits);

  absl::Status Undeploy(const std::string& name, const CallLimits& limits);
  // Returns whether any party knew of the session.
  absl::StatusOr<bool> EndSession(const std::string& model, const std::string& session,
                                  const CallLimits& limits);

 private:
  absl::StatusOr<PerParty<proto::ListModelsResponse>> AskForModels(const std::string& name,
                                                                   const CallLimits& limits);

  std::vector<std::unique_ptr<proto::Connection>> connections_;
  absl::Mutex mutex_;
  std::map<std::string, Description> descriptions_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tercet::client
