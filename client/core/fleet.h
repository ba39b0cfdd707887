#pragma once

#include <deque>

#include "client/core/infer.h"

namespace tercet::client {

// The trios of a client's config, and the choice among them. Thread-safe.
class Fleet {
 public:
  // Only before any other call.
  void Add(const proto::Credentials& own, std::span<const proto::PinnedEndpoint> parties) {
    trios_.emplace_back(own, parties);
    const absl::MutexLock lock(&mutex_);
    uses_.emplace_back();
  }

  size_t size() const { return trios_.size(); }
  const char* noun() const { return trios_[0].is_quartet() ? "quartet" : "trio"; }
  Trio& trio(size_t index) { return trios_[index]; }
  // The trio that a session or joint job of this name always runs on.
  size_t HomeOf(const std::string& label) const;
  // Adds the trio's number to the message, if there are several.
  absl::Status Blame(size_t index, const absl::Status& status) const;

  // Tries the trios, least busy first and those that just failed last, until one succeeds or
  // fails in a way that the others would too.
  absl::Status OnAny(const std::function<absl::Status(Trio&)>& attempt);

  // Tries every trio, and names each that failed. `done` is such as "deployed to".
  absl::Status OnEach(const char* done, const std::function<absl::Status(size_t index)>& attempt);

  // All of the result comes from one version of the model.
  absl::StatusOr<SealedResult> Infer(const Query& query, const CallLimits& limits);

 private:
  struct Use {
    int calls = 0;
    Clock::time_point last_chosen;
    Clock::time_point avoid_until;
  };

  size_t Choose(const std::vector<bool>& tried);
  int64_t CountReady();
  std::string VersionAtHome(size_t home, const Query& query, const CallLimits& limits);
  absl::StatusOr<SealedResult> InferAtHome(const Query& query, const CallLimits& limits);
  absl::StatusOr<SealedResult> InferOnAny(const Query& query, const CallLimits& limits);
  absl::StatusOr<SealedResult> InferInParts(const Query& query, const std::string& version,
                                            int64_t parts, const CallLimits& limits);

  std::deque<Trio> trios_;
  absl::Mutex mutex_;
  std::vector<Use> uses_ ABSL_GUARDED_BY(mutex_);  // By trio.
};

}  // namespace tercet::client
