// One job at one party, from complete inputs to its pieces of the outputs.
#pragma once

#include <optional>

#include "mpc/base/thread_pool.h"
#include "server/base/metrics.h"
#include "server/jobs/plan_cache.h"
#include "server/jobs/sessions.h"
#include "server/jobs/submission.h"
#include "server/peers/job_link.h"
#include "server/store/stored_model.h"

namespace tercet::server {

struct Job {
  std::shared_ptr<const StoredModel> model;
  Submissions submissions;  // In the same order at all parties.
  std::vector<std::string> fetch;
  std::optional<SessionKey> session;
  bool writes_session = false;
  std::function<void(double)> progress;
  // If set, may refuse the job once it is planned.
  std::function<absl::Status(const graph::Program&)> approve;
};

struct JobOutcome {
  std::shared_ptr<const graph::Program> program;
  graph::JobResult result;
  Lease memory;  // Of the pieces.

  // In a session: the turn, and at a party that decides a writer's state, which waits for its
  // commit.
  Sessions::Visit visit;
  Sessions::State next_state;
  int64_t session_steps = 0;
};

// The same at every party, and different for every other caller.
absl::StatusOr<std::string> JobIdOf(const Submissions& submissions);

// What a party's jobs share.
struct JobResources {
  Sessions& sessions;
  PlanCache& plans;
  JobQueue& queue;
  mpc::ThreadPool& threads;
  Budget& buffers;
  Metrics& metrics;
};

// In stages: waits for the session's turn, plans, agrees with the peers on all that they were told,
// waits for a turn to run, computes, and keeps the state. It ends early once the link's health
// fails. Nothing is computed unless all agree, and no session advances before its Commit.
absl::StatusOr<JobOutcome> RunJob(const JobResources& resources, const Job& job, JobLink& link);

}  // namespace tercet::server
