#include "client/core/infer.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "client/core/describe.h"
#include "client/core/fit.h"
#include "client/core/joint.h"
#include "client/core/masking.h"
#include "client/core/rows.h"
#include "client/core/trio_call.h"
#include "client/core/witnesses.h"
#include "graph/model/model.h"
#include "graph/model/signature.h"
#include "mpc/channel/failed_check.h"
#include "proto/identity/names.h"

namespace tercet::client {
namespace {

// A job follows a model that is replaced under it, up to this often.
constexpr int kMostVersions = 8;

// What is the same for every attempt at one version of the model.
struct Request {
  proto::InferHeader header;
  std::vector<Plaintext> inputs;
  std::vector<RowOverflow> unfit;
};

bool AdvancesSession(const InferOptions& options) {
  return !options.session.empty() && !options.read_only;
}

absl::StatusOr<FittedInputs> InputsToSend(const Query& query, const proto::Signature& signature) {
  if (!query.options.joint && !AdvancesSession(query.options)) {
    return FitInputs(signature, query.inputs);
  }
  if (query.options.joint && signature.inputs().empty() && !query.inputs.empty()) {
    return absl::InvalidArgumentError(
        absl::StrCat("by the joint job's terms, '", query.client, "' supplies no input"));
  }
  // Stand-ins would spoil the session's state, or other participants' results.
  FittedInputs inputs;
  ASSIGN_OR_RETURN(inputs.tensors, graph::BindInputs(signature, query.inputs));
  return inputs;
}

absl::StatusOr<Request> Prepare(const Query& query, const proto::ModelDescription& model) {
  if (!model.damage().empty()) return absl::DataLossError(model.damage());
  if (model.signature().has_generation()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the model '", query.model, "' generates tokens and gives no scores; use `generate`"));
  }
  const InferOptions& options = query.options;
  Request request;
  proto::InferHeader& header = request.header;
  header.set_model(query.model);
  header.set_upload_id(model.upload_id());
  header.set_version(model.version().empty() ? model.upload_id() : model.version());
  header.mutable_fetch()->Add(options.fetch.begin(), options.fetch.end());
  header.set_session(options.session);
  header.set_read_only(options.read_only);
  header.set_report_progress(static_cast<bool>(options.progress));

  proto::Signature own_part;
  if (options.joint) {
    ASSIGN_OR_RETURN(*header.mutable_joint(), TermsFor(*options.joint, model));
    ASSIGN_OR_RETURN(own_part, OwnPart(query.client, header.joint(), model.signature()));
  }
  const proto::Signature& signature = options.joint ? own_part : model.signature();
  ASSIGN_OR_RETURN(FittedInputs fitted, InputsToSend(query, signature));
  request.unfit = std::move(fitted.unfit);
  for (const proto::Input& input : signature.inputs()) {
    if (!input.state_from().empty()) continue;
    const Tensor& tensor = fitted.tensors[request.inputs.size()];
    header.add_shapes()->mutable_dims()->Add(tensor.shape().begin(), tensor.shape().end());
    request.inputs.push_back({tensor, graph::FromProto(input.encoding()), input.encoding().width(),
                              absl::StrCat("input '", input.name(), "'")});
  }
  return request;
}

// Returns the bytes of payload sent.
absl::StatusOr<int64_t> Submit(TrioCall& call, const Request& request, ProgressMeter& progress) {
  ASSIGN_OR_RETURN(Masker masker, Masker::Create(request.inputs, call.trio().size()));
  proto::InferRequest first;
  *first.mutable_header() = request.header;
  ASSIGN_OR_RETURN(*first.mutable_header()->mutable_job_id(), proto::RandomId());
  const auto announce = [&](PartyId party) {
    *first.mutable_header()->mutable_seeds() = masker.SeedsFor(party);
    return call.Send(party, first);
  };
  // A joint job starts once all its parts are complete, which at the dealer is with the header.
  const bool dealer_last = request.header.has_joint();
  if (!dealer_last) RETURN_IF_ERROR(announce(kDealer));
  ASSIGN_OR_RETURN(*first.mutable_data(), masker.Next());
  const std::span receivers = mpc::AllButDealer(call.trio().size());
  for (size_t i = receivers.size(); i-- > 0;) RETURN_IF_ERROR(announce(receivers[i]));
  first.clear_data();
  while (!masker.done()) {
    ASSIGN_OR_RETURN(std::string chunk, masker.Next());
    RETURN_IF_ERROR(call.SendData(receivers, std::move(chunk)));
    progress.Update(Progress::kUploading, masker.fraction_done());
  }
  if (dealer_last) RETURN_IF_ERROR(announce(kDealer));
  progress.Update(Progress::kWaiting, 0);
  return masker.payload_bytes();
}

absl::StatusOr<SealedJob> Attempt(Trio& trio, const Request& request, const Query& query,
                                  const CallLimits& limits) {
  ProgressMeter progress(query.options.progress);
  SealedJob job{.answers = Answers(trio.size()), .rows = RowsOf(query.inputs)};
  proto::InferResponse response;
  TrioCall call(
      trio, kInfer, limits, [&](PartyId) -> google::protobuf::Message& { return response; },
      [&](PartyId party) {
        Answer& answer = job.answers[party];
        if (answer.summary) return;  // It may have been compared with the others already.
        answer.pieces += response.data();
        answer.flag_piece += response.flag_data();
        if (response.has_summary()) answer.summary = std::move(*response.mutable_summary());
        if (response.has_progress()) progress.Update(Progress::kComputing, response.progress());
      });
  if (AdvancesSession(query.options)) call.ExpectCommit();
  ASSIGN_OR_RETURN(job.sent_bytes, Submit(call, request, progress));
  RETURN_IF_ERROR(call.Await([&] {
    return std::ranges::all_of(job.answers, [](const Answer& a) { return a.summary.has_value(); });
  }));
  RETURN_IF_ERROR(CheckAnswersAgree(job.answers));
  if (AdvancesSession(query.options)) {
    RETURN_IF_ERROR(limits.Check());
    RETURN_IF_ERROR(Commit(call, query.options.session));
  } else {
    call.Finish().IgnoreError();  // The answers are complete, whatever becomes of the streams.
  }
  return job;
}

std::vector<std::string> JobWarnings(const Query& query, const proto::ModelDescription& model) {
  std::vector<std::string> warnings = WarningsOf(model);
  const auto is_state = [](const proto::Input& input) { return !input.state_from().empty(); };
  if (query.options.session.empty() && std::ranges::any_of(model.signature().inputs(), is_state)) {
    warnings.push_back(absl::StrCat("'", query.model,
                                    "' keeps state, but this job named no session: it started "
                                    "afresh, and its state was not kept"));
  }
  return warnings;
}

absl::StatusOr<SealedResult> InferVersion(Trio& trio, const Query& query,
                                          const proto::ModelDescription& model,
                                          const CallLimits& limits) {
  const Clock::time_point start = Clock::now();
  if (trio.is_quartet()) RETURN_IF_ERROR(query.signature.Match(model));
  ASSIGN_OR_RETURN(Request request, Prepare(query, model));
  SealedResult result{.version = VersionOf(model), .warnings = JobWarnings(query, model)};
  SealedJob& job = result.jobs.emplace_back();
  const auto attempt = [&] {
    ASSIGN_OR_RETURN(job, Attempt(trio, request, query, limits));
    return absl::OkStatus();
  };
  // The other participants of a joint job would not come back for a second attempt.
  RETURN_IF_ERROR(query.options.joint ? attempt() : trio.WithReconnect(attempt));
  job.rows_independent = model.signature().rows_independent();
  job.unfit = std::move(request.unfit);
  for (const proto::Output& output : model.signature().outputs()) {
    if (output.tensor().text() == proto::TensorType::SPELLED) job.spelled.push_back(output.name());
  }
  result.seconds = std::chrono::duration<double>(Clock::now() - start).count();
  return result;
}

absl::Status OtherVersion(const Query& query, const std::string& wanted,
                          const proto::ModelDescription& found) {
  const std::string text = absl::StrCat("'", query.model, "' has the version ", VersionOf(found),
                                        ", not ", wanted, ", so it was replaced");
  if (!query.options.joint) return absl::FailedPreconditionError(text);
  return absl::InvalidArgumentError(text + "; look at its outputs again before you take part");
}

absl::Status CheckMayFollow(const Query& query, const proto::ModelDescription& replaced,
                            const proto::ModelDescription& current) {
  if (query.options.joint || !query.options.version.empty()) {
    return OtherVersion(query, VersionOf(replaced), current);
  }
  // It can send no stand-ins, so whether it came back would tell if its inputs fit the new ranges.
  if (AdvancesSession(query.options) &&
      !TakeSameValues(replaced.signature(), current.signature())) {
    return absl::FailedPreconditionError(
        absl::StrCat("'", query.model, "' was replaced by a model that takes other inputs or ",
                     "ranges, and its sessions are lost; to use that one, start a new session"));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status FirstSignature::Match(const proto::ModelDescription& model) {
  if (!model.damage().empty()) return absl::DataLossError(model.damage());
  const absl::MutexLock lock(&mutex_);
  if (!first_) first_ = model.signature();
  if (SayTheSame(*first_, model.signature())) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      "'", model.name(), "' was replaced by a model with other inputs, outputs or ranges; look at ",
      "it, and call again"));
}

absl::Status Commit(TrioCall& call, const std::string& session) {
  proto::InferRequest confirmation;
  confirmation.set_commit(true);
  RETURN_IF_ERROR(call.SendCommit(confirmation));
  const absl::Status status = call.FinishCommit();
  if (status.ok()) return status;
  // Not Unavailable: repeating the job could apply it twice.
  return absl::UnknownError(absl::StrCat(status.message(), ". Session '", session,
                                         "' may or may not have advanced; a read-only job tells"));
}

absl::StatusOr<Trio::Description> ModelFor(Trio& trio, const Query& query,
                                           const CallLimits& limits) {
  const std::string& wanted = query.options.version;
  const auto suits = [&](const Trio::Description& model) {
    return model && (wanted.empty() || VersionOf(*model) == wanted);
  };
  Trio::Description model = query.options.joint ? nullptr : trio.Remembered(query.model);
  if (suits(model)) return model;
  ASSIGN_OR_RETURN(model, trio.Describe(query.model, limits));
  if (!model->damage().empty()) return absl::DataLossError(model->damage());
  if (!suits(model)) return OtherVersion(query, wanted, *model);
  return model;
}

absl::StatusOr<SealedResult> InferOn(Trio& trio, const Query& query, const CallLimits& limits) {
  ASSIGN_OR_RETURN(Trio::Description model, ModelFor(trio, query, limits));
  for (int versions = 1;; ++versions) {
    absl::StatusOr<SealedResult> result = InferVersion(trio, query, *model, limits);
    const bool maybe_replaced =
        absl::IsFailedPrecondition(result.status()) || absl::IsInvalidArgument(result.status());
    if (!maybe_replaced || versions == kMostVersions) return result;
    const absl::StatusOr<Trio::Description> current = trio.Describe(query.model, limits);
    if (mpc::IsFailedCheck(current.status())) return current.status();
    if (!current.ok() || VersionOf(**current) == VersionOf(*model)) return result;
    RETURN_IF_ERROR(CheckMayFollow(query, *model, **current));
    model = *current;
  }
}

}  // namespace tercet::client
