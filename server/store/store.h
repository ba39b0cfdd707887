// A party's models, on disk and in memory.
//
// A trio's deploy is a two-phase commit that the leader coordinates, with abort presumed (Mohan,
// Lindsay and Obermarck, "Transaction management in the R* distributed database management system",
// 1986):
//
//   1. BeginUpload   The leader first, so that its catalog lists the upload as undecided before any
//                    party has a file of it.
//   2. Stage         Each party, once its share file is complete and synced. Its Hello is its vote.
//   3. Commit        The leader renames the record into place. That rename is the decision.
//   4. Adopt         The others copy the record: at once, or from the catalog in a later Follow.
//
// Whoever dies and wherever a write fails, these hold:
//
// - A name stands for the old upload or the new, and a job runs only on one that all three hold.
// - Only the leader makes records, and a party's record of a name only gives way to one of a higher
//   generation. A removed model keeps a record, so it cannot come back from an older one.
// - A share file is removed only if no record here points at it and, at the others, a catalog that
//   was fetched after the file was listed does not call it undecided. While a record is unreadable
//   here or at the leader, none is removed.
//
// In a quartet the owner coordinates, and every party acts as the leader of its own store. None
// adopts another's record, so a deploy that is cut short may leave the name at both uploads.
//
// Not promised: an error from Commit or Remove does not mean that nothing happened, since the sync
// after the rename may be what failed. Share files are checked when they are loaded, and not again.
#pragma once

#include <filesystem>
#include <map>
#include <optional>

#include "absl/synchronization/mutex.h"
#include "mpc/channel/roles.h"
#include "proto/peer.pb.h"
#include "server/store/stored_model.h"

namespace tercet::server {

// Thread-safe.
class Store {
 public:
  struct Entry {
    proto::ModelRecord record;  // Has only a name if its file is damaged.
    std::shared_ptr<const StoredModel> model;
    absl::Status damage;  // Why `model` is null, unless it was removed.
    bool durable = true;

    bool removed() const { return !model && damage.ok(); }
  };

  Store(std::filesystem::path folder, mpc::PartyId party, int parties, const proto::Limits& limits)
      : folder_(std::move(folder)),
        party_(party),
        parties_(parties),
        limits_(limits),
        memory_(limits.model_memory_bytes()) {}

  // Loads every model. One that is damaged stays listed, with its error.
  absl::Status Open();

  // NotFound if there is none.
  absl::StatusOr<Entry> Find(const std::string& name) const;
  std::vector<Entry> List() const;
  uint64_t GenerationOf(const std::string& name) const;
  Budget& memory() { return memory_; }
  const Budget& memory() const { return memory_; }

  // Advice before an upload; Commit checks again.
  absl::Status CheckMayDeploy(const std::string& name, const std::string& owner,
                              bool replace) const;
  // While the lease lives, the upload's file is not collected. AlreadyExists if its id is taken.
  absl::StatusOr<Lease> BeginUpload(const std::string& upload_id);
  std::filesystem::path SharesPath(const std::string& upload_id) const;
  // The upload's file is complete and durable.
  void Stage(std::shared_ptr<const StoredModel> model);

  // The leader's side. A record's generation will exceed `seen`, the highest at the other parties.
  absl::StatusOr<proto::ModelRecord> Commit(const StoredModel& staged, bool replace, uint64_t seen);
  absl::Status Remove(const std::string& name, const std::string& owner);
  proto::Catalog MakeCatalog() const;
  std::string catalog_tag() const;
  void CollectAbandoned();
  // Takes those records of a peer's that are newer than its own: decisions that were made after the
  // backup that this disk came from. Their models are then listed as damaged, not as absent.
  void Recall(const proto::Catalog& catalog);

  // The others' side. A record holds from Adopt on, even if writing it has to be tried again.
  void Adopt(const proto::ModelRecord& record);
  // Adopts the leader's catalog, and removes the uploads that it shows to be abandoned.
  absl::Status Follow(const std::function<absl::StatusOr<proto::Catalog>()>& fetch_catalog);

  // Whether CollectAbandoned, or Follow, has work left to do.
  bool has_leftovers() const { return has_leftovers_; }

 private:
  std::filesystem::path RecordPath(const std::string& name) const;
  Entry ReadEntry(const std::filesystem::path& record_file);
  Entry LoadEntry(const proto::ModelRecord& record);
  absl::Status WriteRecord(const proto::ModelRecord& record) const;
  absl::Status Decide(const proto::ModelRecord& record)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(change_mutex_);
  void Install(Entry entry);
  bool InUse(const std::string& upload_id) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  std::vector<std::string> UnusedUploads();
  void RemoveIfUnused(const std::string& upload_id);

  const std::filesystem::path folder_;
  const mpc::PartyId party_;
  const int parties_;
  const proto::Limits& limits_;
  Budget memory_;
  std::atomic<bool> has_leftovers_ = true;

  // Held across a change's file operations, so that jobs never wait for the disk.
  absl::Mutex change_mutex_ ABSL_ACQUIRED_BEFORE(mutex_);

  mutable absl::Mutex mutex_;
  std::map<std::string, Entry> entries_ ABSL_GUARDED_BY(mutex_);
  // In progress; null until staged.
  std::map<std::string, std::shared_ptr<const StoredModel>> uploads_ ABSL_GUARDED_BY(mutex_);
  uint64_t changes_ ABSL_GUARDED_BY(mutex_) = 0;
  std::string boot_id_;
};

}  // namespace tercet::server
