#include "server/jobs/model_directory.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "server/jobs/policy.h"

namespace tercet::server {
namespace {

// Who may query a model is in its share file, so a damaged one is shown to all.
absl::Status CheckMayQuery(const Store::Entry& entry, const Caller& caller) {
  if (!entry.model || entry.model->MayQuery(caller.name)) return absl::OkStatus();
  return absl::PermissionDeniedError(absl::StrCat(
      "the owner of '", entry.record.name(), "' has not allowed '", caller.name, "' to query it"));
}

proto::ModelDescription Describe(const Store::Entry& entry, const Caller& caller) {
  if (entry.model) return DescribeTo(caller, *entry.model);
  proto::ModelDescription description;
  description.set_name(entry.record.name());
  description.set_owner(entry.record.owner());
  description.set_upload_id(entry.record.upload_id());
  description.set_damage(std::string{entry.damage.message()});
  return description;
}

}  // namespace

absl::Status ModelDirectory::FollowLeader(const std::stop_token& stop) {
  if (decides_) return absl::OkStatus();
  return store_.Follow([&] { return peers_.FetchCatalog(mpc::kLeader, stop); });
}

absl::Status ModelDirectory::RecallFrom(mpc::PartyId peer, const std::stop_token& stop) {
  ASSIGN_OR_RETURN(const proto::Catalog catalog, peers_.FetchCatalog(peer, stop));
  store_.Recall(catalog);
  return absl::OkStatus();
}

absl::StatusOr<proto::ModelRecord> ModelDirectory::Commit(const StoredModel& staged,
                                                          const proto::DeployHeader& header,
                                                          uint64_t seen) {
  const absl::MutexLock lock(&commit_mutex_);
  ASSIGN_OR_RETURN(const std::vector<std::string> allowed, AllowedAfter(header, store_));
  if (header.replace() && !std::ranges::equal(allowed, staged.header().allow())) {
    return ListChanged(header.name());
  }
  return store_.Commit(staged, header.replace(), seen);
}

absl::Status ModelDirectory::Remove(const Caller& owner, const std::string& name) {
  pending_.Cancel(name, owner.name);
  pending_.AwaitCommits(name);
  RETURN_IF_ERROR(decides_ ? store_.Remove(name, owner.name) : FollowLeader());
  CollectUploads();
  return absl::OkStatus();
}

void ModelDirectory::CollectUploads() {
  if (decides_) store_.CollectAbandoned();
  FollowLeader().IgnoreError();
}

absl::StatusOr<std::shared_ptr<const StoredModel>> ModelDirectory::Find(
    const Caller& caller, const proto::InferHeader& job) {
  const std::string& name = job.model();
  absl::StatusOr<Store::Entry> entry = store_.Find(name);
  if (!entry.ok() || entry->record.upload_id() != job.upload_id()) {
    RETURN_IF_ERROR(FollowLeader());
    entry = store_.Find(name);
  }
  RETURN_IF_ERROR(entry.status());
  RETURN_IF_ERROR(entry->damage);
  RETURN_IF_ERROR(CheckMayQuery(*entry, caller));
  // An owner chooses upload ids, and could use one again for another graph.
  const bool same_version = job.version().empty() || job.version() == VersionOf(*entry->model);
  if (entry->record.upload_id() == job.upload_id() && same_version) return entry->model;
  return absl::FailedPreconditionError(absl::StrCat(
      "it holds another version of '", name, "'; if this lasts, deploy again with --replace"));
}

absl::StatusOr<proto::ListModelsResponse> ModelDirectory::List(const Caller& caller,
                                                               const std::string& name) {
  pending_.AwaitCommits(name);
  proto::ListModelsResponse response;
  if (name.empty()) {
    for (const Store::Entry& entry : store_.List()) {
      if (CheckMayQuery(entry, caller).ok()) *response.add_models() = Describe(entry, caller);
    }
    return response;
  }
  const absl::StatusOr<Store::Entry> entry = store_.Find(name);
  const absl::Status visible = entry.ok() ? CheckMayQuery(*entry, caller) : entry.status();
  if (visible.ok()) *response.add_models() = Describe(*entry, caller);
  // The others may be a moment behind, and leave the refusal to the leader.
  if (decides_) RETURN_IF_ERROR(visible);
  return response;
}

}  // namespace tercet::server
