// The stages that RunJob shares with a job that generates.
#pragma once

#include "server/jobs/infer.h"
#include "server/jobs/job.h"
#include "server/peers/handshake.h"

namespace tercet::server {

// Sets memory aside for masked inputs of that size. Returns how many bytes this party is sent.
absl::StatusOr<int64_t> ReserveInputs(PartyState& party, int64_t bytes, Submission& submission);

// Waits for the session's turn, and finds the state that the leader names. In a quartet that has
// to be the one that this party was told to commit.
absl::StatusOr<Sessions::Visit> VisitSession(Sessions& sessions, const Job& job, JobLink& link);

// What the parties' terms settle of a job's programs.
graph::JobShape ShapeUnder(const TrioTerms& terms);

// `programs` has the digest of each that is about to run.
absl::StatusOr<Claims> ClaimsOf(const JobLink& link, const Job& job, std::string programs,
                                const SessionState* state);

absl::StatusOr<Lease> ReserveState(Sessions& sessions, int64_t bytes);

void CountTraffic(Metrics& metrics, const JobLink& link, int64_t rounds);

// At a party that decides, once the client has its answer.
absl::Status CommitWhenConfirmed(Sessions& sessions, InferCall& call, const SessionKey& key,
                                 Sessions::State next);

}  // namespace tercet::server
