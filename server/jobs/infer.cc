#include "server/jobs/infer.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "graph/compiler/build_program.h"
#include "graph/model/model.h"
#include "proto/identity/names.h"
#include "server/jobs/flag_release.h"
#include "server/jobs/job_stages.h"
#include "server/jobs/joint_outputs.h"
#include "server/jobs/party_state.h"

namespace tercet::server {
namespace {

using Names = std::set<std::string>;

constexpr std::chrono::milliseconds kProgressInterval{200};
// The client is told who is missing this long before its own deadline would cut the call short.
constexpr std::chrono::milliseconds kJointDeadlineMargin{300};

absl::Status CheckSession(const proto::InferHeader& header, const proto::Signature& signature) {
  if (header.session().empty()) return absl::OkStatus();
  RETURN_IF_ERROR(proto::CheckLabel("session", header.session()));
  if (std::ssize(AllInputs(signature)) < signature.inputs_size()) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      "the model '", header.model(), "' keeps no state; deploy it with --state to use sessions"));
}

// All that can be checked before the data arrives. Returns how many bytes of it there are.
absl::StatusOr<int64_t> Announce(PartyState& party, const StoredModel& model,
                                 Submission& submission) {
  proto::InferHeader& header = submission.header;
  const proto::Signature& signature = model.signature();
  if (header.job_id().size() != proto::kIdBytes) return absl::InvalidArgumentError("bad job id");
  if (signature.has_generation()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the model '", header.model(), "' generates tokens and gives no scores; use `generate`"));
  }
  RETURN_IF_ERROR(CheckSession(header, signature));
  RETURN_IF_ERROR(ReaderFor(party.index(), party.parties(), header.seeds()).status());
  if (header.has_joint()) {
    const std::string& gradient = model.header().graph().explanation().gradient();
    ASSIGN_OR_RETURN(*header.mutable_joint(),
                     proto::CanonicalTerms(header.joint(), signature, gradient));
    ASSIGN_OR_RETURN(submission.contributions,
                     proto::ContributionsOf(submission.caller.name, header.joint(), signature));
  } else {
    submission.contributions = AllInputs(signature);
  }

  ASSIGN_OR_RETURN(const int64_t bytes, MaskedBytes(submission, signature));
  return ReserveInputs(party, bytes, submission);
}

std::function<void(double)> ProgressReporter(InferCall& call) {
  return [&call, due = Clock::now() + kProgressInterval](double fraction) mutable {
    if (Clock::now() < due) return;
    proto::InferResponse response;
    response.set_progress(fraction);
    call.Write(response).IgnoreError();  // The job's next health check notices.
    due = Clock::now() + kProgressInterval;
  };
}

void FillUsage(const JobOutcome& outcome, bool with_names, proto::Usage& usage) {
  const graph::JobResult& result = outcome.result;
  usage.set_bytes_sent(std::reduce(result.bytes_sent_to.begin(), result.bytes_sent_to.end()));
  usage.set_rounds(result.rounds);
  usage.set_peak_share_bytes(result.peak_share_bytes);
  for (const graph::OriginUsage& origin : result.origins) {
    usage.add_node_seconds(origin.seconds);
    usage.add_node_bytes_sent(origin.bytes_sent);
    usage.add_node_rounds(origin.rounds);
  }
  if (!with_names) return;
  for (const graph::Origin& origin : outcome.program->origins) {
    usage.add_node_names(origin.name);
    usage.add_node_ops(origin.op);
  }
}

proto::OutputDescription DescribePort(const graph::Port& port) {
  proto::OutputDescription output;
  output.set_name(port.name);
  output.set_type(static_cast<int>(port.type));
  output.mutable_dims()->Add(port.shape.begin(), port.shape.end());
  *output.mutable_encoding() = graph::ToProto(port.encoding);
  return output;
}

void AddDeliveries(const proto::JointTerms& terms, const graph::Program& program,
                   proto::InferSummary& summary) {
  for (const proto::JointRecipient& recipient : terms.recipients()) {
    for (const graph::Port& port : program.outputs) {
      if (!std::ranges::binary_search(recipient.outputs(), port.name)) continue;
      proto::Delivery& delivery = *summary.add_deliveries();
      delivery.set_client(recipient.client());
      *delivery.mutable_output() = DescribePort(port);
    }
  }
  if (program.flag) summary.set_overflow_bits(program.flag->rows.value_or(1));
}

// Appends the piece to `field`, a part of `response`, which is sent whenever it is full.
absl::Status SendPiece(InferCall& call, std::string_view piece, proto::InferResponse& response,
                       std::string& field) {
  for (size_t sent = 0; sent < piece.size(); sent += proto::kChunkBytes) {
    if (response.data().size() + response.flag_data().size() >= proto::kChunkBytes) {
      RETURN_IF_ERROR(call.Write(response));
      response.mutable_data()->clear();
      response.mutable_flag_data()->clear();
    }
    field.append(piece.substr(sent, proto::kChunkBytes));
  }
  return absl::OkStatus();
}

// Sends all outputs, or in a joint job those in `only`. Returns the last message, which has the
// summary, unsent.
absl::StatusOr<proto::InferResponse> SendOutputs(PartyState& party, InferCall& call,
                                                 const JobOutcome& outcome, const Names* only) {
  proto::InferResponse response;
  proto::InferSummary summary;
  for (size_t i = 0; i < outcome.program->outputs.size(); ++i) {
    const graph::Port& port = outcome.program->outputs[i];
    if (!port.state_of.empty() || (only && !only->contains(port.name))) continue;
    *summary.add_outputs() = DescribePort(port);
    RETURN_IF_ERROR(SendPiece(call, outcome.result.pieces[i], response, *response.mutable_data()));
  }
  if (outcome.program->flag && !(only && only->empty())) {
    const auto release = only ? FailedRowsOnly : WholeFlag;
    const ReleasedFlag flag = release(*outcome.program->flag, outcome.result.flag_piece);
    *summary.mutable_flag() = flag.description;
    RETURN_IF_ERROR(SendPiece(call, flag.piece, response, *response.mutable_flag_data()));
  }
  FillUsage(outcome, party.decides(), *summary.mutable_usage());
  summary.set_session_steps(outcome.session_steps);
  call.log.insert(call.log.end(), {{"peer_bytes", summary.usage().bytes_sent()},
                                   {"rounds", summary.usage().rounds()}});
  *response.mutable_summary() = std::move(summary);
  return response;
}

absl::Status ServeAlone(PartyState& party, InferCall& call, Job job,
                        const std::function<absl::Status()>& receive_inputs) {
  const proto::InferHeader& header = job.submissions[0]->header;
  ASSIGN_OR_RETURN(const std::string id, JobIdOf(job.submissions));
  job.fetch = {header.fetch().begin(), header.fetch().end()};
  // Planning would refuse these too, but only once party 2 has named the link.
  RETURN_IF_ERROR(graph::OutputsOf(job.model->header().graph(), {.fetch = job.fetch}).status());
  if (!header.session().empty()) {
    job.session = {call.caller.name, header.model(), header.session()};
    job.writes_session = !header.read_only();
  }
  ASSIGN_OR_RETURN(std::unique_ptr<JobLink> link, party.OpenLink(id, call.health));
  RETURN_IF_ERROR(receive_inputs());
  ASSIGN_OR_RETURN(JobOutcome outcome, RunJob(party.job_resources(), job, *link));
  ASSIGN_OR_RETURN(const proto::InferResponse last, SendOutputs(party, call, outcome, nullptr));
  if (!outcome.next_state) return call.WriteLast(last);

  RETURN_IF_ERROR(call.Write(last));
  return CommitWhenConfirmed(party.sessions, call, *job.session, outcome.next_state);
}

absl::Status ServeJoint(PartyState& party, InferCall& call, Job job, Lease& place) {
  const std::shared_ptr<const Submission> own = job.submissions[0];
  Names wanted;
  Names received;
  for (const proto::JointRecipient& recipient : own->header.joint().recipients()) {
    wanted.insert(recipient.outputs().begin(), recipient.outputs().end());
    if (recipient.client() != call.caller.name) continue;
    received.insert(recipient.outputs().begin(), recipient.outputs().end());
  }
  job.fetch = {wanted.begin(), wanted.end()};
  call.log.emplace_back("joint", own->header.joint().job());

  auto deadline = Clock::now() + std::chrono::seconds(party.limits().joint_wait_seconds());
  if (call.deadline) deadline = std::min(deadline, *call.deadline - kJointDeadlineMargin);
  const auto run = [&](const Submissions& submissions) -> absl::StatusOr<JobOutcome> {
    job.submissions = submissions;
    job.approve = [&](const graph::Program& program) {
      return CheckForeseeable(submissions, job.model->signature(), program);
    };
    ASSIGN_OR_RETURN(const std::string id, JobIdOf(submissions));
    ASSIGN_OR_RETURN(std::unique_ptr<JobLink> link, party.OpenLink(id, call.health));
    return RunJob(party.job_resources(), job, *link);
  };
  Lease waiting_bytes;
  const auto begin_waiting = [&]() -> absl::Status {
    ASSIGN_OR_RETURN(waiting_bytes, party.buffers.LetWait(std::ssize(own->masked)));
    return party.admission.StepAside(call.caller.name, place);
  };
  const JointJobs::Waiting waiting{.deadline = deadline,
                                   .begin = begin_waiting,
                                   .draining = [&] { return party.admission.draining(); },
                                   .health = call.health};
  ASSIGN_OR_RETURN(const auto outcome, party.joint_jobs.Join(*job.model, own, waiting, run));
  ASSIGN_OR_RETURN(proto::InferResponse last, SendOutputs(party, call, *outcome, &received));
  AddDeliveries(own->header.joint(), *outcome->program, *last.mutable_summary());
  return call.WriteLast(last);
}

}  // namespace

absl::Status ServeInfer(PartyState& party, InferCall& call) {
  ASSIGN_OR_RETURN(Lease place, party.admission.Enter(call.caller.name));
  proto::InferRequest first;
  RETURN_IF_ERROR(call.Read(first));
  const auto submission = std::make_shared<Submission>(
      Submission{.caller = call.caller, .header = std::move(*first.mutable_header())});
  const proto::InferHeader& header = submission->header;
  RETURN_IF_ERROR(proto::CheckName("model", header.model()));
  call.log = {{"job", absl::BytesToHexString(header.job_id().substr(0, proto::kIdBytes))},
              {"model", header.model()}};

  Job job{.submissions = {submission}};
  ASSIGN_OR_RETURN(job.model, party.models.Find(call.caller, header));
  ASSIGN_OR_RETURN(const int64_t bytes, Announce(party, *job.model, *submission));
  if (header.report_progress() && party.leads()) job.progress = ProgressReporter(call);

  Upload upload(call, std::move(*first.mutable_data()));
  const auto receive_inputs = [&] {
    ASSIGN_OR_RETURN(submission->masked, upload.ReadString(bytes));
    return upload.CheckEnd();
  };
  if (!header.has_joint()) return ServeAlone(party, call, std::move(job), receive_inputs);
  RETURN_IF_ERROR(receive_inputs());
  return ServeJoint(party, call, std::move(job), place);
}

}  // namespace tercet::server
