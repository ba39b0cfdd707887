#include "server/jobs/sessions.h"

#include <algorithm>

#include "absl/strings/escaping.h"
#include "mpc/base/status_macros.h"
#include "proto/disk/file.h"
#include "server/base/digest.h"
#include "server/base/log.h"

namespace tercet::server {
namespace {

namespace fs = std::filesystem;

constexpr std::chrono::days kMarkerLifetime{30};
constexpr char kExpiredOrRestarted[] = "expired, or a party restarted";

}  // namespace

absl::Status SessionLost(const SessionKey& key, absl::string_view why) {
  return absl::NotFoundError(absl::StrCat("the state of session '", key.id, "' is lost: it ", why,
                                          ". To start afresh, end the session or use a new id"));
}

absl::StatusOr<fs::path> Sessions::MarkerPath(const SessionKey& key) const {
  ASSIGN_OR_RETURN(const std::string digest, DigestOf({key.client, key.model, key.id}));
  return folder_ / absl::BytesToHexString(digest);
}

absl::StatusOr<Lease> Sessions::Join(const SessionKey& key, bool write, const Check* wait) {
  Lease lease;  // Declared first, since giving it back takes the lock.
  const absl::MutexLock lock(&mutex_);
  const auto entry = sessions_.try_emplace(key).first;
  Session& session = entry->second;
  const auto turn = session.turns.insert(session.turns.end(), write);
  lease = Lease([this, entry, turn] {
    const absl::MutexLock lock(&mutex_);
    Session& session = entry->second;
    session.turns.erase(turn);
    session.last_used = Clock::now();
    session.turn_ended.SignalAll();
    if (session.turns.empty() && !session.current && !session.pending) sessions_.erase(entry);
  });
  const auto is_due = [&] {
    return write ? turn == session.turns.begin()
                 : std::find(session.turns.begin(), turn, true) == turn;
  };
  if (wait) RETURN_IF_ERROR(Await(session.turn_ended, mutex_, is_due, *wait));
  return lease;
}

absl::Status Sessions::CheckCount(const SessionKey& key,
                                  const std::function<bool(const Session&)>& counts) const {
  const std::string& client = key.client;
  int64_t count = 0;
  for (auto entry = sessions_.lower_bound({client});
       entry != sessions_.end() && entry->first.client == client; ++entry) {
    if (entry->first != key && counts(entry->second)) ++count;
  }
  if (count < limits_.sessions_per_client()) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat(
      "'", client, "' already has ", limits_.sessions_per_client(), " sessions; end some"));
}

absl::StatusOr<Sessions::Visit> Sessions::TakeTurn(const SessionKey& key, bool write,
                                                   const Check& check) {
  Visit visit;
  ASSIGN_OR_RETURN(visit.lease, Join(key, write, &check));
  {
    const absl::MutexLock lock(&mutex_);
    visit.state = sessions_[key].current;
    if (!visit.state && write) {
      RETURN_IF_ERROR(CheckCount(key, [](const Session&) { return true; }));
    }
  }
  visit.turn.set_boot_id(boot_id_);
  if (visit.state) {
    visit.turn.set_state_version(visit.state->version);
    return visit;
  }
  ASSIGN_OR_RETURN(const fs::path marker, MarkerPath(key));
  const absl::Status marked = proto::File::Open(marker).status();
  if (absl::IsNotFound(marked)) return visit;
  return marked.ok() ? SessionLost(key, kExpiredOrRestarted) : marked;
}

absl::Status Sessions::Commit(const SessionKey& key, State next) {
  if (next->steps == 1) {
    ASSIGN_OR_RETURN(const fs::path marker, MarkerPath(key));
    RETURN_IF_ERROR(proto::MakeFolder(folder_));
    RETURN_IF_ERROR(proto::File::Create(marker).status());
    RETURN_IF_ERROR(proto::SyncFolder(folder_));
  }
  const absl::MutexLock lock(&mutex_);
  std::swap(sessions_[key].current, next);
  return absl::OkStatus();
}

absl::StatusOr<Sessions::Visit> Sessions::Follow(const SessionKey& key, const proto::Turn& turn) {
  Visit visit{.turn = turn};
  ASSIGN_OR_RETURN(visit.lease, Join(key, /*write=*/false, nullptr));
  if (turn.state_version().empty()) {
    ASSIGN_OR_RETURN(const fs::path marker, MarkerPath(key));
    const absl::StatusOr<std::string> boot_id = proto::ReadSmallFile(marker);
    if (absl::IsNotFound(boot_id.status())) return visit;
    RETURN_IF_ERROR(boot_id.status());
    if (*boot_id == turn.boot_id()) return visit;
    return SessionLost(key, "is unknown to party 1, which restarted or was restored from a backup");
  }
  const absl::MutexLock lock(&mutex_);
  const Session& session = sessions_[key];
  for (const State& state : {session.current, session.pending}) {
    if (state && state->version == turn.state_version()) visit.state = state;
  }
  if (!visit.state) return SessionLost(key, kExpiredOrRestarted);
  return visit;
}

void Sessions::BeginWrite(const SessionKey& key, const State& base, const std::string& version) {
  const absl::MutexLock lock(&mutex_);
  Session& session = sessions_[key];
  session.current = base;
  session.pending = nullptr;
  session.writer = version;
}

absl::Status Sessions::Keep(const SessionKey& key, const proto::Turn& turn, State next) {
  {
    const absl::MutexLock lock(&mutex_);
    Session& session = sessions_[key];
    if (session.writer != next->version) return absl::AbortedError("the session has moved on");
    // A leader that has restarted has lost the sessions of before, and they only wait to expire.
    const auto is_live = [&](const Session& other) {
      return (other.current || other.pending) && other.boot_id == turn.boot_id();
    };
    if (!session.current) RETURN_IF_ERROR(CheckCount(key, is_live));
    session.boot_id = turn.boot_id();
    session.pending = std::move(next);
  }
  if (!turn.state_version().empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const fs::path marker, MarkerPath(key));
  // Neither synced nor insisted on: it only matters if the leader's is lost too.
  absl::Status marked = proto::MakeFolder(folder_);
  if (marked.ok()) marked = proto::WriteNewFile(marker, turn.boot_id());
  if (!marked.ok() && !absl::IsAlreadyExists(marked)) {
    LogWarning("session_not_marked", {{"error", std::string{marked.message()}}});
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> Sessions::End(const SessionKey& key, const Check& check,
                                   const Check& confirm) {
  ASSIGN_OR_RETURN(const Lease turn, Join(key, /*write=*/true, &check));
  RETURN_IF_ERROR(confirm());
  BeginWrite(key, nullptr, "");
  ASSIGN_OR_RETURN(const fs::path marker, MarkerPath(key));
  const bool marked = proto::File::Open(marker).ok();
  RETURN_IF_ERROR(proto::RemoveFile(marker));
  return marked;
}

void Sessions::Expire() {
  const auto cutoff = Clock::now() - std::chrono::seconds(limits_.session_idle_seconds());
  const absl::MutexLock lock(&mutex_);
  std::erase_if(sessions_, [&](const auto& entry) {
    return entry.second.turns.empty() && entry.second.last_used < cutoff;
  });
}

void Sessions::SweepMarkers() {
  const auto now = fs::file_time_type::clock::now();
  std::vector<SessionKey> held;
  {
    const absl::MutexLock lock(&mutex_);
    for (const auto& [key, session] : sessions_) held.push_back(key);
  }
  std::error_code error;
  for (const SessionKey& key : held) fs::last_write_time(MarkerPath(key).value_or(""), now, error);
  for (const fs::path& marker : proto::ListFolder(folder_).value_or(std::vector<fs::path>())) {
    const fs::file_time_type last_held = fs::last_write_time(marker, error);
    if (!error && last_held < now - kMarkerLifetime) proto::RemoveFile(marker).IgnoreError();
  }
}

int64_t Sessions::count() const {
  const absl::MutexLock lock(&mutex_);
  return std::ssize(sessions_);
}

}  // namespace tercet::server
