#include "server/jobs/pending_deploys.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"

namespace tercet::server {
namespace {

constexpr absl::Duration kLongestCommit = absl::Seconds(4);

}  // namespace

PendingDeploys::Ticket::Ticket(PendingDeploys& all, const std::string& name,
                               const std::string& owner)
    : all_(all) {
  const absl::MutexLock lock(&all_.mutex_);
  entry_ = all_.entries_.insert(all_.entries_.end(), {name, owner});
}

PendingDeploys::Ticket::~Ticket() {
  const absl::MutexLock lock(&all_.mutex_);
  all_.entries_.erase(entry_);
  all_.ended_.SignalAll();
}

absl::Status PendingDeploys::Ticket::TakeName() {
  const absl::MutexLock lock(&all_.mutex_);
  const auto has_it = [&](const Entry& other) {
    return other.has_the_name && other.name == entry_->name;
  };
  if (std::ranges::any_of(all_.entries_, has_it)) {
    return absl::ResourceExhaustedError(
        absl::StrCat("busy: another deploy of '", entry_->name, "' is under way; try again later"));
  }
  entry_->has_the_name = true;
  return absl::OkStatus();
}

absl::Status PendingDeploys::Ticket::BeginCommit() {
  const absl::MutexLock lock(&all_.mutex_);
  entry_->committing = !entry_->cancelled;
  if (entry_->committing) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat("'", entry_->name, "' was undeployed while this deploy was under way"));
}

void PendingDeploys::Cancel(const std::string& name, const std::string& owner) {
  const absl::MutexLock lock(&mutex_);
  for (Entry& entry : entries_) entry.cancelled |= entry.name == name && entry.owner == owner;
}

void PendingDeploys::AwaitCommits(const std::string& name) {
  const absl::Time give_up = absl::Now() + kLongestCommit;
  const absl::MutexLock lock(&mutex_);
  while (IsCommitting(name) && !ended_.WaitWithDeadline(&mutex_, give_up)) {
  }
}

bool PendingDeploys::IsCommitting(const std::string& name) const {
  return std::ranges::any_of(entries_, [&](const Entry& entry) {
    return entry.committing && (name.empty() || entry.name == name);
  });
}

}  // namespace tercet::server
