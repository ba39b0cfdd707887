#pragma once

#include <list>
#include <string>

#include "absl/status/status.h"
#include "absl/synchronization/mutex.h"

namespace tercet::server {

// A quartet's parties commit a deploy moments apart. This keeps other calls on its name from
// falling between those moments at some parties and not at others. Thread-safe.
class PendingDeploys {
  struct Entry {
    std::string name, owner;
    bool cancelled = false;
    bool has_the_name = false;
    bool committing = false;
  };

 public:
  // One deploy, from its first message to its end.
  class Ticket {
   public:
    Ticket(PendingDeploys& all, const std::string& name, const std::string& owner);
    Ticket(const Ticket&) = delete;
    ~Ticket();

    // Before the Hellos. Only one deploy of a name gets past them, as it needs all four parties.
    absl::Status TakeName();
    // After them, before the owner can tell any party to commit.
    absl::Status BeginCommit();

   private:
    PendingDeploys& all_;
    std::list<Entry>::iterator entry_;
  };

  // For an undeploy: the owner's deploys of the name fail, unless they are being committed.
  void Cancel(const std::string& name, const std::string& owner);
  // Waits some seconds at most, since a cheat can stall a commit. An empty name stands for any.
  void AwaitCommits(const std::string& name);

 private:
  bool IsCommitting(const std::string& name) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  absl::Mutex mutex_;
  absl::CondVar ended_;
  std::list<Entry> entries_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tercet::server
