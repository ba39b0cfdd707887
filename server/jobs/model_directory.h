#pragma once

#include "server/jobs/pending_deploys.h"
#include "server/peers/peers.h"
#include "server/store/store.h"

namespace tercet::server {

// The trio's models, as this party shows them to callers: its store, kept in step with the other
// parties'. In a quartet every party acts as the leader here, and so follows nobody. Thread-safe.
class ModelDirectory {
 public:
  ModelDirectory(bool decides, Store& store, Peers& peers)
      : decides_(decides), store_(store), peers_(peers) {}

  // The model, if the caller may query it and it is still the version that the job names.
  absl::StatusOr<std::shared_ptr<const StoredModel>> Find(const Caller& caller,
                                                          const proto::InferHeader& job);
  absl::StatusOr<proto::ListModelsResponse> List(const Caller& caller, const std::string& name);
  PendingDeploys& pending() { return pending_; }
  // At the leader: Store::Commit, unless another deploy has changed the list that this one keeps.
  absl::StatusOr<proto::ModelRecord> Commit(const StoredModel& staged,
                                            const proto::DeployHeader& header, uint64_t seen);
  // The leader decides, and the others only catch up with it.
  absl::Status Remove(const Caller& owner, const std::string& name);

  // Catches up with the leader's decisions. Does nothing at the leader.
  absl::Status FollowLeader(const std::stop_token& stop = {});
  // At the leader: takes back from a peer the decisions that a restored disk has forgotten.
  absl::Status RecallFrom(mpc::PartyId peer, const std::stop_token& stop = {});
  // Removes the share files that nothing points at, or leaves that for later.
  void CollectUploads();

 private:
  const bool decides_;
  Store& store_;
  Peers& peers_;
  absl::Mutex commit_mutex_;  // Held from reading a model's list to replacing the model.
  PendingDeploys pending_;
};

}  // namespace tercet::server
