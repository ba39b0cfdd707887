#include "server/store/store.h"

#include <algorithm>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "mpc/base/status_macros.h"
#include "proto/identity/names.h"
#include "server/base/log.h"
#include "server/store/share_file.h"
#include "server/store/stored_file.h"

namespace tercet::server {
namespace {

namespace fs = std::filesystem;

bool RecordIsDamaged(const Store::Entry& entry) { return entry.record.generation() == 0; }

// The clock puts a decision above those that a restored leader has forgotten and not yet recalled.
uint64_t GenerationAfter(uint64_t known) {
  return std::max<int64_t>(static_cast<int64_t>(known + 1), absl::ToUnixMicros(absl::Now()));
}

// Whose model it is cannot be told from a damaged record; the other parties still check.
absl::Status CheckOwner(const Store::Entry& entry, const std::string& identity) {
  if (RecordIsDamaged(entry) || entry.record.owner() == identity) return absl::OkStatus();
  return absl::PermissionDeniedError(absl::StrCat("the model '", entry.record.name(),
                                                  "' belongs to '", entry.record.owner(), "'"));
}

absl::StatusOr<proto::ModelRecord> ReadRecord(const fs::path& path) {
  ASSIGN_OR_RETURN(proto::File file, proto::File::Open(path));
  proto::ModelRecord record;
  RETURN_IF_ERROR(Unseal(file, kRecordMagic, record).status());
  if (record.name() != path.stem()) return absl::DataLossError("it is another model's record");
  return record;
}

}  // namespace

fs::path Store::SharesPath(const std::string& upload_id) const {
  return folder_ / "uploads" / (absl::BytesToHexString(upload_id) + ".shares");
}

fs::path Store::RecordPath(const std::string& name) const {
  return folder_ / "names" / (name + ".model");
}

absl::Status Store::Open() {
  ASSIGN_OR_RETURN(boot_id_, proto::RandomId());
  RETURN_IF_ERROR(proto::MakeFolder(folder_ / "uploads"));
  RETURN_IF_ERROR(proto::MakeFolder(folder_ / "names"));
  ASSIGN_OR_RETURN(const std::vector<fs::path> files, proto::ListFolder(folder_ / "names"));
  for (const fs::path& file : files) {
    if (file.extension() == ".model") Install(ReadEntry(file));
    if (file.extension() == ".new") proto::RemoveFile(file).IgnoreError();
  }
  return absl::OkStatus();
}

Store::Entry Store::ReadEntry(const fs::path& record_file) {
  const absl::StatusOr<proto::ModelRecord> record = ReadRecord(record_file);
  if (record.ok()) return LoadEntry(*record);
  Entry entry{.damage = Damaged(record_file, record.status())};
  entry.record.set_name(record_file.stem());
  return entry;
}

Store::Entry Store::LoadEntry(const proto::ModelRecord& record) {
  Entry entry{.record = record};
  if (record.upload_id().empty()) return entry;
  {
    const absl::MutexLock lock(&mutex_);
    const auto staged = uploads_.find(record.upload_id());
    if (staged != uploads_.end()) entry.model = staged->second;
  }
  if (entry.model) return entry;
  const auto model =
      LoadShareFile(SharesPath(record.upload_id()), party_, parties_, record, limits_, memory_);
  entry.damage = model.status();
  if (model.ok()) entry.model = *model;
  return entry;
}

void Store::Install(Entry entry) {
  if (!entry.damage.ok()) {
    LogWarning("model_damaged",
               {{"model", entry.record.name()}, {"error", std::string{entry.damage.message()}}});
  }
  const absl::MutexLock lock(&mutex_);
  std::swap(entries_[entry.record.name()], entry);  // The old weights are freed after the unlock.
  ++changes_;
  has_leftovers_ = true;
}

absl::StatusOr<Store::Entry> Store::Find(const std::string& name) const {
  RETURN_IF_ERROR(proto::CheckName("model", name));
  const absl::MutexLock lock(&mutex_);
  const auto found = entries_.find(name);
  if (found != entries_.end() && !found->second.removed()) return found->second;
  return absl::NotFoundError(
      absl::StrCat("there is no model '", name, "'; `tercet models` lists those deployed"));
}

std::vector<Store::Entry> Store::List() const {
  const absl::MutexLock lock(&mutex_);
  std::vector<Entry> listed;
  for (const auto& [name, entry] : entries_) {
    if (!entry.removed()) listed.push_back(entry);
  }
  return listed;
}

uint64_t Store::GenerationOf(const std::string& name) const {
  const absl::MutexLock lock(&mutex_);
  const auto found = entries_.find(name);
  return found == entries_.end() ? 0 : found->second.record.generation();
}

absl::Status Store::CheckMayDeploy(const std::string& name, const std::string& owner,
                                   bool replace) const {
  const absl::StatusOr<Entry> entry = Find(name);
  if (absl::IsNotFound(entry.status())) {
    if (std::ssize(List()) < limits_.models()) return absl::OkStatus();
    return absl::ResourceExhaustedError(
        absl::StrCat("it already holds the ", limits_.models(), " models of limits.models"));
  }
  RETURN_IF_ERROR(entry.status());
  RETURN_IF_ERROR(CheckOwner(*entry, owner));
  if (replace) return absl::OkStatus();
  return absl::AlreadyExistsError(
      absl::StrCat("the model '", name, "' exists; pass --replace, or choose another name"));
}

absl::StatusOr<Lease> Store::BeginUpload(const std::string& upload_id) {
  const absl::MutexLock lock(&mutex_);
  std::error_code unreadable;
  if (InUse(upload_id) || fs::exists(SharesPath(upload_id), unreadable)) {
    return absl::AlreadyExistsError("the upload's id is in use");
  }
  uploads_[upload_id];
  return Lease([this, upload_id] {
    const absl::MutexLock lock(&mutex_);
    uploads_.erase(upload_id);
    has_leftovers_ = true;
  });
}

void Store::Stage(std::shared_ptr<const StoredModel> model) {
  const absl::MutexLock lock(&mutex_);
  std::shared_ptr<const StoredModel>& upload = uploads_[model->header().upload_id()];
  upload = std::move(model);
}

absl::Status Store::WriteRecord(const proto::ModelRecord& record) const {
  ASSIGN_OR_RETURN(const std::string sealed, Seal(kRecordMagic, record));
  return proto::ReplaceFile(RecordPath(record.name()), sealed);
}

absl::Status Store::Decide(const proto::ModelRecord& record) {
  RETURN_IF_ERROR(WriteRecord(record));
  // A restart would now read the new record, so it holds even if the sync fails.
  const absl::Status synced = proto::SyncFolder(folder_ / "names");
  Install(LoadEntry(record));
  return synced;
}

absl::StatusOr<proto::ModelRecord> Store::Commit(const StoredModel& staged, bool replace,
                                                 uint64_t seen) {
  const absl::MutexLock change(&change_mutex_);
  const proto::SharesHeader& header = staged.header();
  RETURN_IF_ERROR(CheckMayDeploy(header.name(), header.owner(), replace));
  proto::ModelRecord record;
  record.set_name(header.name());
  record.set_generation(GenerationAfter(std::max(seen, GenerationOf(header.name()))));
  record.set_upload_id(header.upload_id());
  record.set_owner(header.owner());
  RETURN_IF_ERROR(Decide(record));
  return record;
}

absl::Status Store::Remove(const std::string& name, const std::string& owner) {
  const absl::MutexLock change(&change_mutex_);
  ASSIGN_OR_RETURN(Entry entry, Find(name));
  if (RecordIsDamaged(entry)) return entry.damage;
  RETURN_IF_ERROR(CheckOwner(entry, owner));
  entry.record.set_generation(GenerationAfter(entry.record.generation()));
  entry.record.clear_upload_id();
  return Decide(entry.record);
}

proto::Catalog Store::MakeCatalog() const {
  const absl::MutexLock lock(&mutex_);
  proto::Catalog catalog;
  for (const auto& [name, entry] : entries_) {
    if (RecordIsDamaged(entry)) {
      catalog.set_incomplete(true);
    } else {
      *catalog.add_records() = entry.record;
    }
  }
  for (const auto& [upload_id, staged] : uploads_) catalog.add_undecided(upload_id);
  return catalog;
}

std::string Store::catalog_tag() const {
  const absl::MutexLock lock(&mutex_);
  return absl::StrCat(boot_id_, changes_);
}

void Store::Adopt(const proto::ModelRecord& record) {
  if (!proto::CheckName("model", record.name()).ok()) return;
  const absl::MutexLock change(&change_mutex_);
  Entry entry;
  {
    const absl::MutexLock lock(&mutex_);
    if (const auto own = entries_.find(record.name()); own != entries_.end()) entry = own->second;
  }
  if (record.generation() > entry.record.generation()) {
    entry = LoadEntry(record);
  } else if (entry.durable) {
    return;
  }
  // The decision stands whether or not it can be noted here, so the next Follow tries again.
  entry.durable = WriteRecord(entry.record).ok() && proto::SyncFolder(folder_ / "names").ok();
  Install(std::move(entry));
}

absl::Status Store::Follow(const std::function<absl::StatusOr<proto::Catalog>()>& fetch_catalog) {
  // Listed first: the leader knew of each of these before it was staged here, so its catalog speaks
  // for all of them.
  const std::vector<std::string> unused = UnusedUploads();
  const absl::StatusOr<proto::Catalog> catalog = fetch_catalog();
  if (!catalog.ok()) {
    has_leftovers_ = true;
    return catalog.status();
  }
  for (const proto::ModelRecord& record : catalog->records()) Adopt(record);
  for (const std::string& upload_id : unused) {
    if (catalog->incomplete() || std::ranges::count(catalog->undecided(), upload_id) > 0) {
      has_leftovers_ = true;
    } else {
      RemoveIfUnused(upload_id);
    }
  }
  return absl::OkStatus();
}

void Store::Recall(const proto::Catalog& catalog) {
  for (const proto::ModelRecord& record : catalog.records()) {
    // An unreadable record may be newer still, and its upload must not be collected.
    const absl::StatusOr<Entry> own = Find(record.name());
    if (!own.ok() || !RecordIsDamaged(*own)) Adopt(record);
  }
}

void Store::CollectAbandoned() {
  for (const std::string& upload_id : UnusedUploads()) RemoveIfUnused(upload_id);
}

bool Store::InUse(const std::string& upload_id) const {
  return uploads_.contains(upload_id) || std::ranges::any_of(entries_, [&](const auto& entry) {
           return entry.second.record.upload_id() == upload_id;
         });
}

std::vector<std::string> Store::UnusedUploads() {
  has_leftovers_ = false;
  const auto files = proto::ListFolder(folder_ / "uploads");
  const absl::MutexLock lock(&mutex_);
  // A damaged record may point at any of them.
  if (!files.ok() || std::ranges::any_of(entries_, [](const auto& entry) {
        return RecordIsDamaged(entry.second);
      })) {
    return {};
  }
  std::vector<std::string> unused;
  for (const fs::path& file : *files) {
    std::string upload_id = absl::HexStringToBytes(file.stem().string());
    if (file == SharesPath(upload_id) && !InUse(upload_id)) unused.push_back(std::move(upload_id));
  }
  return unused;
}

void Store::RemoveIfUnused(const std::string& upload_id) {
  const absl::MutexLock change(&change_mutex_);
  if (const absl::MutexLock lock(&mutex_); InUse(upload_id)) return;
  if (!proto::RemoveFile(SharesPath(upload_id)).ok()) has_leftovers_ = true;
}

}  // namespace tercet::server
