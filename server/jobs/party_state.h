#pragma once

#include "server/base/log.h"
#include "server/base/roster.h"
#include "server/jobs/joint_jobs.h"
#include "server/jobs/model_directory.h"
#include "server/limits/admission.h"
#include "server/limits/buffers.h"
#include "server/peers/switchboard.h"

namespace tercet::server {

// The parts of one party that its calls share. Each is thread-safe. Only the code that serves a
// whole call sees them all; it hands each stage of the work what that uses.
struct PartyState {
  explicit PartyState(Settings settings);

  mpc::PartyId index() const { return settings.party; }
  int parties() const { return settings.group_size; }
  bool leads() const { return index() == mpc::kLeader; }
  // As JobLink::decides.
  bool decides() const { return leads() || parties() == mpc::kQuartet; }
  const proto::Limits& limits() const { return settings.limits; }

  // OK if it is connected to all its peers, has a protocol in common with them, and is not
  // draining.
  absl::Status Readiness() const;

  // Tells the peers at once that the job has come, so that they wait however long its upload takes.
  absl::StatusOr<std::unique_ptr<JobLink>> OpenLink(const std::string& job_id, Check client_health);
  JobResources job_resources() {
    return {sessions, plans, queue, threads, buffers.total(), metrics};
  }

  const Settings settings;
  Roster roster;
  mpc::ThreadPool threads;
  Buffers buffers;
  Store store;
  Sessions sessions;
  PlanCache plans;
  Admission admission;
  JobQueue queue;
  Switchboard switchboard;
  Peers peers;
  ModelDirectory models;
  JointJobs joint_jobs;
  Metrics metrics;
};

}  // namespace tercet::server
