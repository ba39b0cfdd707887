// State that stays at the parties between a client's jobs.
//
// Each state is named by the job that wrote it. Only the leader knows which is current: it moves on
// when the client confirms that all three parties have answered. The others keep the old state and
// the new, and learn at the start of the next job which to use.
//
// A marker file for each session tells a lost one from a new one. The leader writes its own when
// the first job commits. The others' markers name the leader's boot: if a leader that has started
// anew since then calls the session new, its disk may be an old backup, and they refuse.
//
// In a quartet every party acts as the leader here: each keeps its own current state and marker,
// and moves on only when the client tells it to.
#pragma once

#include <filesystem>
#include <list>
#include <map>
#include <memory>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "graph/generation/sequence.h"
#include "proto/config.pb.h"
#include "proto/peer.pb.h"
#include "server/base/lease.h"
#include "server/base/waiting.h"

namespace tercet::server {

class StoredModel;

struct SessionKey {
  std::string client;
  std::string model;
  std::string id;

  auto operator<=>(const SessionKey&) const = default;  // NOLINT(modernize-use-nullptr)
};

struct SessionState {
  struct Value {
    Shape shape;
    graph::SharePtr share;
  };

  std::string version;
  // Not its upload id, which anyone may reuse once the model is removed.
  std::weak_ptr<const StoredModel> model;
  int64_t steps = 0;
  std::map<std::string, Value> inputs;      // By name.
  std::optional<graph::Sequence> sequence;  // In place of those, for a model that generates.
  Lease memory;
};

// Thread-safe.
class Sessions {
 public:
  // Null at a session's start.
  using State = std::shared_ptr<const SessionState>;

  struct Visit {
    State state;
    Lease lease;       // Keeps the session from expiring, and at the leader holds the turn.
    proto::Turn turn;  // What the leader tells the others.
  };

  // `folder` is for the markers.
  Sessions(std::filesystem::path folder, const proto::Limits& limits)
      : folder_(std::move(folder)), limits_(limits), memory_(limits.memory_bytes() / 2) {}

  // At the leader. Readers overlap, and wait behind a writer that came first. NotFound if the
  // session is lost.
  absl::StatusOr<Visit> TakeTurn(const SessionKey& key, bool write, const Check& check);
  absl::Status Commit(const SessionKey& key, State next);

  // At the others: the state that the leader named.
  absl::StatusOr<Visit> Follow(const SessionKey& key, const proto::Turn& turn);
  // Drops all states but `base`, which the job `version` now builds on.
  void BeginWrite(const SessionKey& key, const State& base, const std::string& version);
  // Fails if a later job has begun, which means that this one was given up, or if the client has
  // too many sessions here. Those that it never confirmed count, since only the leader can tell.
  absl::Status Keep(const SessionKey& key, const proto::Turn& turn, State next);

  // Waits for the jobs that came before it, and then for `confirm`, which may refuse. Returns
  // whether there was such a session.
  absl::StatusOr<bool> End(const SessionKey& key, const Check& check,
                           const Check& confirm = absl::OkStatus);

  void Expire();
  // Forgets the sessions that were lost more than a month ago.
  void SweepMarkers();

  Budget& memory() { return memory_; }
  const Budget& memory() const { return memory_; }
  int64_t count() const;

 private:
  struct Session {
    State current;
    State pending;          // Never at the leader.
    std::string writer;     // The job that may set `pending`.
    std::string boot_id;    // The leader's, when `pending` was last set.
    std::list<bool> turns;  // Whether each writes, in order of arrival.
    absl::CondVar turn_ended;
    Clock::time_point last_used;
  };

  absl::StatusOr<Lease> Join(const SessionKey& key, bool write, const Check* wait);
  absl::StatusOr<std::filesystem::path> MarkerPath(const SessionKey& key) const;
  // Whether there is room for `key` beside those of its client's other sessions that count.
  absl::Status CheckCount(const SessionKey& key,
                          const std::function<bool(const Session&)>& counts) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const std::filesystem::path folder_;
  const proto::Limits& limits_;
  const std::string boot_id_ = absl::StrCat(absl::GetCurrentTimeNanos());
  Budget memory_;
  mutable absl::Mutex mutex_;
  std::map<SessionKey, Session> sessions_ ABSL_GUARDED_BY(mutex_);
};

// The error for a session that cannot go on. `why` is such as "expired".
absl::Status SessionLost(const SessionKey& key, absl::string_view why);

}  // namespace tercet::server
