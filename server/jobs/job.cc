#include "server/jobs/job.h"

#include "graph/model/signature.h"
#include "graph/tensor/shape.h"
#include "proto/identity/names.h"
#include "server/base/digest.h"
#include "server/jobs/job_stages.h"

namespace tercet::server {
namespace {

// The dealer's part of a job this small takes less time than sending its frames one by one would.
constexpr int64_t kSmallJobBytes = 256 << 10;
constexpr int64_t kSmallJobMultiplyAdds = 1 << 20;

// Whose turn a job takes. Of a joint job's participants, all parties choose the same.
const std::string& ClientOf(const Job& job) { return job.submissions[0]->caller.name; }

absl::StatusOr<graph::JobShape> ShapeJob(const Job& job, const SessionState* state,
                                         const TrioTerms& terms) {
  const proto::Signature& signature = job.model->signature();
  graph::JobShape shape = ShapeUnder(terms);
  shape.fetch = job.fetch;
  shape.advance_state = job.writes_session;
  ASSIGN_OR_RETURN(const std::vector<Shape> supplied, SuppliedShapes(job.submissions, signature));
  ASSIGN_OR_RETURN(shape.inputs, graph::WithInitialState(signature, supplied));
  for (int i = 0; state && i < signature.inputs_size(); ++i) {
    const auto kept = state->inputs.find(signature.inputs(i).name());
    if (kept != state->inputs.end()) shape.inputs[i] = kept->second.shape;
  }
  return shape;
}

// The leader's queue fixes the order, and the others follow its Start.
absl::StatusOr<Lease> AwaitTurn(JobQueue& queue, const std::string& client, int64_t bytes,
                                JobLink& link) {
  if (!link.leads()) RETURN_IF_ERROR(ShareStart(link, {}).status());
  ASSIGN_OR_RETURN(Lease slot, queue.Run(client, bytes, link.terms().capacity, link.health()));
  if (link.leads()) RETURN_IF_ERROR(ShareStart(link, {}).status());
  return slot;
}

// The state that the job will leave, with its memory set aside but no shares yet.
absl::StatusOr<std::shared_ptr<SessionState>> BeginState(Sessions& sessions, const Job& job,
                                                         const graph::Program& program,
                                                         const Sessions::State& base,
                                                         const std::string& version) {
  sessions.BeginWrite(*job.session, base, version);
  int64_t bytes = 0;
  for (const graph::Port& output : program.outputs) {
    if (!output.state_of.empty()) bytes += program.slots[output.slot].bytes();
  }
  ASSIGN_OR_RETURN(Lease reserved, ReserveState(sessions, bytes));
  return std::make_shared<SessionState>(SessionState{.version = version,
                                                     .model = job.model,
                                                     .steps = base ? base->steps + 1 : 1,
                                                     .memory = std::move(reserved)});
}

absl::StatusOr<std::vector<graph::SharePtr>> GatherInputs(mpc::PartyId party, const Job& job,
                                                          std::span<const Shape> shapes,
                                                          const SessionState* state) {
  const proto::Signature& signature = job.model->signature();
  ASSIGN_OR_RETURN(auto inputs,
                   ReadInputs(party, job.model->parties(), job.submissions, signature, shapes));
  for (int i = 0; i < signature.inputs_size(); ++i) {
    if (inputs[i]) continue;
    const std::string& name = signature.inputs(i).name();
    inputs[i] = state && state->inputs.contains(name)
                    ? state->inputs.at(name).share
                    : std::make_shared<mpc::Share>(
                          mpc::Share::Zeros(graph::ElementCount(shapes[i]), job.model->parties()));
  }
  if (const std::string lost(graph::kLostStateName); state && state->inputs.contains(lost)) {
    inputs.push_back(state->inputs.at(lost).share);
  }
  return inputs;
}

absl::StatusOr<graph::JobResult> Compute(mpc::ThreadPool& threads, const Job& job,
                                         const graph::Program& program, Agreement agreement,
                                         std::vector<graph::SharePtr> inputs, JobLink& link) {
  if (link.parties() == mpc::kTrio && link.party() == mpc::kDealer &&
      program.plan.cost.bytes <= kSmallJobBytes &&
      program.plan.multiply_adds <= kSmallJobMultiplyAdds &&
      program.plan.traffic.published_bytes == 0) {
    link.Bundle(mpc::kSecondEvaluator);
  }
  return graph::Execute(program,
                        {.party = link.party(),
                         .keys = std::move(agreement.keys),
                         .link = &link,
                         .threads = &threads,
                         .progress = job.progress,
                         .group_keys = std::move(agreement.group_keys)},
                        job.model->weights(), std::move(inputs));
}

// Moves the new state's shares out of the outcome. A deciding party's wait there for the client's
// commit.
absl::Status KeepState(Sessions& sessions, const SessionKey& key, bool decides,
                       std::shared_ptr<SessionState> next, JobOutcome& outcome) {
  for (size_t i = 0; i < outcome.program->outputs.size(); ++i) {
    const graph::Port& output = outcome.program->outputs[i];
    if (output.state_of.empty()) continue;
    next->inputs[output.state_of] = {output.shape, std::move(outcome.result.state[i])};
  }
  outcome.session_steps = next->steps;
  if (!decides) return sessions.Keep(key, outcome.visit.turn, std::move(next));
  outcome.next_state = std::move(next);
  return absl::OkStatus();
}

int64_t PieceBytes(const graph::JobResult& result) {
  int64_t bytes = std::ssize(result.flag_piece);
  for (const std::string& piece : result.pieces) bytes += std::ssize(piece);
  return bytes;
}

}  // namespace

absl::StatusOr<std::string> JobIdOf(const Submissions& submissions) {
  std::vector<std::string_view> parts = {"infer"};
  for (const auto& submission : submissions) {
    parts.insert(parts.end(), {submission->caller.fingerprint, submission->header.job_id()});
  }
  ASSIGN_OR_RETURN(const std::string digest, DigestOf(parts));
  return digest.substr(0, proto::kIdBytes);
}

absl::StatusOr<JobOutcome> RunJob(const JobResources& resources, const Job& job,
                                  JobLink& link) try {
  JobOutcome outcome;
  if (job.session) {
    ASSIGN_OR_RETURN(outcome.visit, VisitSession(resources.sessions, job, link));
  }
  const Sessions::State& state = outcome.visit.state;
  outcome.session_steps = state ? state->steps : 0;

  ASSIGN_OR_RETURN(const graph::JobShape shape, ShapeJob(job, state.get(), link.terms()));
  ASSIGN_OR_RETURN(outcome.program,
                   resources.plans.Get(job.model, shape, ClientOf(job), link.health()));
  const graph::Program& program = *outcome.program;
  link.ExpectSwaps(program.plan.peak_share_bytes);
  if (job.approve) RETURN_IF_ERROR(job.approve(program));

  ASSIGN_OR_RETURN(const Claims claims, ClaimsOf(link, job, program.digest, state.get()));
  ASSIGN_OR_RETURN(Agreement agreement, ExchangeHellos(link, claims));

  const Clock::time_point queued = Clock::now();
  ASSIGN_OR_RETURN(const Lease slot,
                   AwaitTurn(resources.queue, ClientOf(job), program.plan.peak_share_bytes, link));
  resources.metrics.CountQueueWait(SecondsSince(queued));

  std::shared_ptr<SessionState> next;
  if (job.writes_session) {
    ASSIGN_OR_RETURN(next, BeginState(resources.sessions, job, program, state, agreement.attempt));
  }
  ASSIGN_OR_RETURN(auto inputs, GatherInputs(link.party(), job, shape.inputs, state.get()));
  absl::StatusOr<graph::JobResult> result =
      Compute(resources.threads, job, program, std::move(agreement), std::move(inputs), link);
  CountTraffic(resources.metrics, link, result.ok() ? result->rounds : 0);
  ASSIGN_OR_RETURN(outcome.result, std::move(result));
  RETURN_IF_ERROR(link.CloseAll());

  outcome.memory = resources.buffers.Charge(PieceBytes(outcome.result));
  if (next) {
    RETURN_IF_ERROR(KeepState(resources.sessions, *job.session, link.decides(), next, outcome));
  }
  return outcome;
} catch (const std::bad_alloc&) {
  return absl::ResourceExhaustedError("out of memory");
}

}  // namespace tercet::server
