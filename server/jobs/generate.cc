#include "server/jobs/generate.h"

#include <numeric>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "graph/generation/generator.h"
#include "graph/model/decoder.h"
#include "proto/identity/names.h"
#include "server/jobs/flag_release.h"
#include "server/jobs/job_stages.h"
#include "server/jobs/party_state.h"
#include "server/jobs/step_data.h"

namespace tercet::server {
namespace {

proto::InferResponse ResponseTo(const graph::Program& program, const graph::JobResult& result) {
  proto::InferResponse response;
  proto::InferSummary& summary = *response.mutable_summary();
  if (!result.pieces.empty()) response.set_data(result.pieces[0]);
  if (program.flag) {
    ReleasedFlag flag = WholeFlag(*program.flag, result.flag_piece);
    *summary.mutable_flag() = std::move(flag.description);
    response.set_flag_data(std::move(flag.piece));
  }
  proto::Usage& usage = *summary.mutable_usage();
  usage.set_bytes_sent(std::reduce(result.bytes_sent_to.begin(), result.bytes_sent_to.end()));
  usage.set_rounds(result.rounds);
  usage.set_peak_share_bytes(result.peak_share_bytes);
  return response;
}

class GenerationJob {
 public:
  GenerationJob(PartyState& party, InferCall& call, Job job, JobLink& link, Sessions::Visit visit)
      : party_(party),
        call_(call),
        job_(std::move(job)),
        link_(link),
        visit_(std::move(visit)),
        generator_(graph(), job_.model->weights(), ShapeUnder(link.terms()),
                   std::bind_front(&GenerationJob::Compile, this),
                   visit_.state ? *visit_.state->sequence
                                : graph::Sequence(graph().decoder(), link.parties())) {}

  absl::Status Run(proto::InferRequest request) {
    const proto::GenerateStep first = request.header().step();
    if (first.has_keep()) RETURN_IF_ERROR(generator_.GoBackTo(first.keep()));
    do {
      RETURN_IF_ERROR(Step(std::move(request)));
      request = {};
      RETURN_IF_ERROR(AwaitEvaluators());
      RETURN_IF_ERROR(call_.ReadAfterPause(request));
      if (!request.header().shapes().empty()) {
        return absl::InvalidArgumentError("only the first step takes the encoder's input");
      }
      RETURN_IF_ERROR(generator_.Accept(request.header().step().accepted()));
    } while (!request.header().step().end());
    return End(request.header());
  }

  void Record() const {
    CountTraffic(party_.metrics, link_, rounds_);
    call_.log.insert(call_.log.end(),
                     {{"passes", passes_}, {"peer_bytes", bytes_sent_}, {"rounds", rounds_}});
  }

 private:
  const proto::Graph& graph() const { return job_.model->header().graph(); }

  absl::StatusOr<graph::ProgramPtr> Compile(const graph::JobShape& shape, graph::Reuse reuse) {
    return party_.plans.Get(job_.model, shape, call_.caller.name, link_.health(),
                            /*keep=*/reuse == graph::Reuse::kOften);
  }

  absl::Status Step(proto::InferRequest request) {
    const auto submission = std::make_shared<Submission>(
        Submission{.caller = call_.caller, .header = std::move(*request.mutable_header())});
    ASSIGN_OR_RETURN(const StepData data,
                     StepData::Of(submission->header, job_.model->signature()));
    ASSIGN_OR_RETURN(const int64_t bytes, ReserveInputs(party_, data.bytes(), *submission));
    Upload upload(call_, std::move(*request.mutable_data()));
    ASSIGN_OR_RETURN(submission->masked, upload.ReadString(bytes));
    RETURN_IF_ERROR(upload.CheckEnd());
    ASSIGN_OR_RETURN(graph::StepInputs inputs,
                     data.Read(party_.index(), party_.parties(), *submission));
    RETURN_IF_ERROR(generator_.Begin(std::move(inputs)));
    job_.submissions = {submission};
    while (generator_.busy()) RETURN_IF_ERROR(Pass());
    return absl::OkStatus();
  }

  // The dealer runs ahead, and must not take the time that the others need for the caller's pause.
  absl::Status AwaitEvaluators() {
    if (party_.index() == mpc::kDealer) {
      return link_.ReceiveFrame(mpc::kLeader, proto::PeerFrame::kTurn).status();
    }
    proto::PeerFrame done;
    done.mutable_turn();
    return link_.leads() ? link_.SendFrame(mpc::kDealer, std::move(done)) : absl::OkStatus();
  }

  absl::StatusOr<Agreement> Agree(std::string programs) {
    ASSIGN_OR_RETURN(const Claims claims,
                     ClaimsOf(link_, job_, std::move(programs), visit_.state.get()));
    return ExchangeHellos(link_, claims);
  }

  // The stream between parties 0 and 1 stays open for the next greetings, so a Turn is the signal.
  absl::StatusOr<Lease> AwaitTurn(int64_t bytes) {
    if (!link_.leads()) RETURN_IF_ERROR(ShareTurn(link_, {}).status());
    ASSIGN_OR_RETURN(Lease slot, party_.queue.Run(call_.caller.name, bytes, link_.terms().capacity,
                                                  link_.health()));
    if (link_.leads()) RETURN_IF_ERROR(ShareTurn(link_, {}).status());
    RETURN_IF_ERROR(link_.ReadAhead());
    return slot;
  }

  absl::Status Pass() {
    ASSIGN_OR_RETURN(const graph::Pass pass, generator_.Plan());
    const auto& [cues, program] = pass.programs;
    ASSIGN_OR_RETURN(Agreement agreement, Agree(program->digest + (cues ? cues->digest : "")));
    memory_ = {};
    ASSIGN_OR_RETURN(memory_, ReserveState(party_.sessions, pass.sequence_bytes));
    proto::InferResponse response;
    {
      const int64_t peak =
          std::max(program->plan.peak_share_bytes, cues ? cues->plan.peak_share_bytes : 0);
      link_.ExpectSwaps(peak);
      ASSIGN_OR_RETURN(const Lease slot, AwaitTurn(peak));
      ASSIGN_OR_RETURN(const graph::JobResult result,
                       generator_.Run(pass, {.party = party_.index(),
                                             .keys = std::move(agreement.keys),
                                             .link = &link_,
                                             .threads = &party_.threads,
                                             .group_keys = std::move(agreement.group_keys)}));
      response = ResponseTo(*program, result);
    }
    proto::InferSummary& summary = *response.mutable_summary();
    if (!generator_.busy()) summary.set_sequence_length(generator_.length_after_step());
    for (int i = 0; passes_ == 0 && party_.decides() && i < graph().nodes_size(); ++i) {
      summary.mutable_usage()->add_node_names(graph().nodes(i).name());
      summary.mutable_usage()->add_node_ops(graph().nodes(i).op());
    }
    ++passes_;
    bytes_sent_ += summary.usage().bytes_sent();
    rounds_ += summary.usage().rounds();
    return call_.Write(response);
  }

  absl::Status End(const proto::InferHeader& header) {
    job_.submissions = {
        std::make_shared<Submission>(Submission{.caller = call_.caller, .header = header})};
    ASSIGN_OR_RETURN(const Agreement agreement, Agree(""));
    RETURN_IF_ERROR(ShareStart(link_, {}).status());
    RETURN_IF_ERROR(link_.CloseAll());
    proto::InferResponse last;
    last.mutable_summary()->set_sequence_length(generator_.sequence().length());
    if (!job_.writes_session) return call_.WriteLast(last);

    const Sessions::State& base = visit_.state;
    const auto next =
        std::make_shared<const SessionState>(SessionState{.version = agreement.attempt,
                                                          .model = job_.model,
                                                          .steps = base ? base->steps + 1 : 1,
                                                          .sequence = generator_.sequence(),
                                                          .memory = std::move(memory_)});
    party_.sessions.BeginWrite(*job_.session, base, next->version);
    if (!link_.decides()) {
      RETURN_IF_ERROR(party_.sessions.Keep(*job_.session, visit_.turn, next));
      return call_.WriteLast(last);
    }
    RETURN_IF_ERROR(call_.Write(last));
    return CommitWhenConfirmed(party_.sessions, call_, *job_.session, next);
  }

  PartyState& party_;
  InferCall& call_;
  Job job_;
  JobLink& link_;
  const Sessions::Visit visit_;
  Lease memory_;  // Of the sequence.
  graph::Generator generator_;
  int64_t passes_ = 0;
  int64_t bytes_sent_ = 0;
  int64_t rounds_ = 0;
};

absl::Status CheckHeader(const proto::InferHeader& header, const proto::Signature& signature) {
  if (header.job_id().size() != proto::kIdBytes) return absl::InvalidArgumentError("bad job id");
  if (!signature.has_generation()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the model '", header.model(), "' does not generate; deploy its folder with --generate"));
  }
  if (header.has_joint() || !header.fetch().empty()) {
    return absl::InvalidArgumentError("a job that generates is not joint, and fetches only tokens");
  }
  return header.session().empty() ? absl::OkStatus()
                                  : proto::CheckLabel("session", header.session());
}

}  // namespace

absl::Status ServeGenerate(PartyState& party, InferCall& call) try {
  ASSIGN_OR_RETURN(const Lease place, party.admission.Enter(call.caller.name));
  proto::InferRequest first;
  RETURN_IF_ERROR(call.Read(first));
  const proto::InferHeader& header = first.header();
  RETURN_IF_ERROR(proto::CheckName("model", header.model()));
  call.log = {{"job", absl::BytesToHexString(header.job_id().substr(0, proto::kIdBytes))},
              {"model", header.model()}};
  Job job{.submissions = {std::make_shared<Submission>(Submission{call.caller, header})}};
  ASSIGN_OR_RETURN(job.model, party.models.Find(call.caller, header));
  RETURN_IF_ERROR(CheckHeader(header, job.model->signature()));
  ASSIGN_OR_RETURN(const std::string id, JobIdOf(job.submissions));
  ASSIGN_OR_RETURN(const std::unique_ptr<JobLink> link, party.OpenLink(id, call.health));
  Sessions::Visit visit;
  if (!header.session().empty()) {
    job.session = {call.caller.name, header.model(), header.session()};
    job.writes_session = !header.read_only();
    ASSIGN_OR_RETURN(visit, VisitSession(party.sessions, job, *link));
    // Lets go of a state that was never confirmed, and of the one before the current.
    if (job.writes_session) party.sessions.BeginWrite(*job.session, visit.state, "");
  }
  GenerationJob generation(party, call, std::move(job), *link, std::move(visit));
  absl::Status status = generation.Run(std::move(first));
  generation.Record();
  return status;
} catch (const std::bad_alloc&) {
  return absl::ResourceExhaustedError("out of memory");
}

}  // namespace tercet::server
