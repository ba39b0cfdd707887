#include "server/jobs/job_stages.h"

#include "absl/strings/str_cat.h"
#include "mpc/channel/failed_check.h"
#include "server/base/digest.h"
#include "server/jobs/party_state.h"

namespace tercet::server {

absl::StatusOr<int64_t> ReserveInputs(PartyState& party, int64_t bytes, Submission& submission) {
  if (bytes > party.buffers.share()) {
    return absl::InvalidArgumentError(
        absl::StrCat("the inputs take ", bytes, " bytes, and limits.buffer_bytes allows ",
                     party.buffers.share(), "; send fewer rows at a time"));
  }
  if (party.index() == mpc::kDealer) return 0;
  ASSIGN_OR_RETURN(submission.memory, party.buffers.Reserve(submission.caller.name, bytes));
  return bytes;
}

absl::StatusOr<Sessions::Visit> VisitSession(Sessions& sessions, const Job& job, JobLink& link) {
  Sessions::Visit visit;
  if (link.leads()) {
    ASSIGN_OR_RETURN(visit, sessions.TakeTurn(*job.session, job.writes_session, link.health()));
  }
  ASSIGN_OR_RETURN(const proto::Turn turn, ShareTurn(link, visit.turn));
  if (!link.decides()) {
    ASSIGN_OR_RETURN(visit, sessions.Follow(*job.session, turn));
  } else if (!link.leads()) {
    ASSIGN_OR_RETURN(visit, sessions.TakeTurn(*job.session, job.writes_session, link.health()));
    if (turn.state_version() != visit.turn.state_version())
      return mpc::FailedCheck(mpc::Check::kSession);
  }
  if (visit.state && visit.state->model.lock() != job.model) {
    return SessionLost(*job.session, "belongs to a version of the model that was replaced");
  }
  return visit;
}

graph::JobShape ShapeUnder(const TrioTerms& terms) {
  return {.memory_limit = terms.capacity.memory_bytes,
          .link = terms.link,
          .revision = terms.protocol,
          .parties = terms.parties};
}

absl::StatusOr<Claims> ClaimsOf(const JobLink& link, const Job& job, std::string programs,
                                const SessionState* state) {
  std::vector<std::string_view> submitters;
  std::vector<std::string> requests = {state ? state->version : ""};
  std::vector<std::string_view> masked;
  std::vector<const proto::Seeds*> seeds;
  for (const auto& submission : job.submissions) {
    submitters.insert(submitters.end(), {submission->caller.name, submission->caller.fingerprint});
    proto::InferHeader common = submission->header;
    common.clear_seeds();
    requests.push_back(common.SerializeAsString());
    masked.push_back(submission->masked);
    seeds.push_back(&submission->header.seeds());
  }
  Claims claims{.upload_id = job.model->header().upload_id(), .program = std::move(programs)};
  ASSIGN_OR_RETURN(claims.submitters, DigestOf(submitters));
  ASSIGN_OR_RETURN(claims.request, DigestOf({requests.begin(), requests.end()}));
  ASSIGN_OR_RETURN(const std::string masked_digest, DigestOf(masked));
  ASSIGN_OR_RETURN(claims.common_shares, CommonShares(link, seeds, masked_digest));
  if (link.parties() == mpc::kTrio) return claims;
  const proto::Seeds* const weights[] = {&job.model->header().seeds()};
  ASSIGN_OR_RETURN(claims.common_weights, CommonShares(link, weights, job.model->masked_digest()));
  return claims;
}

absl::StatusOr<Lease> ReserveState(Sessions& sessions, int64_t bytes) {
  Budget& memory = sessions.memory();
  if (std::optional<Lease> reserved = memory.Reserve(bytes)) return *std::move(reserved);
  return absl::ResourceExhaustedError(
      absl::StrCat("the session's state needs ", bytes, " bytes, and sessions hold ", memory.used(),
                   " of the ", memory.limit(), " that they may; end some"));
}

void CountTraffic(Metrics& metrics, const JobLink& link, int64_t rounds) {
  for (const mpc::PartyId peer : link.peers()) {
    const bool evaluators = mpc::IsEvaluator(peer) && mpc::IsEvaluator(link.party());
    metrics.CountTraffic(peer, link.bytes_sent(peer), link.bytes_received(peer),
                         evaluators ? rounds : 0);
  }
}

absl::Status CommitWhenConfirmed(Sessions& sessions, InferCall& call, const SessionKey& key,
                                 Sessions::State next) {
  proto::InferRequest confirmation;
  RETURN_IF_ERROR(call.Read(confirmation));
  if (!confirmation.commit()) return absl::InvalidArgumentError("the job was not confirmed");
  return sessions.Commit(key, std::move(next));
}

}  // namespace tercet::server
