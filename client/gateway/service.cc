#include "client/gateway/service.h"

#include <algorithm>

#include "absl/functional/bind_front.h"
#include "absl/strings/str_cat.h"
#include "client/core/internals.h"
#include "client/core/overflows.h"
#include "client/core/rows.h"
#include "client/gateway/descriptions.h"
#include "mpc/base/status_macros.h"

namespace tercet::gateway {
namespace {

template <typename Limits = CallOptions>
Limits WithDeadline(const Call& call) {
  Limits limits;
  if (call.deadline) limits.timeout = *call.deadline - std::chrono::system_clock::now();
  return limits;
}

}  // namespace

Service::Service(const Client& client, const Options& options)
    : client_(client),
      options_(options),
      batcher_(absl::bind_front(&Service::RunJob, this), options.max_batch,
               /*lanes=*/static_cast<int>(ClientInternals::PartiesStatus(client, {}).size())),
      sequences_(client) {}

inference::ServerMetadataResponse Service::About() {
  inference::ServerMetadataResponse response;
  response.set_name("tercet");
  response.set_version(TERCET_VERSION);
  for (const char* extension : {"binary_tensor_data", "classification", "model_configuration",
                                "model_repository", "sequence", "statistics"}) {
    response.add_extensions(extension);
  }
  return response;
}

absl::Status Service::Ready(const Call& call) const {
  absl::Status status;
  for (const GroupStatus& trio : ClientInternals::PartiesStatus(client_, WithDeadline(call))) {
    status = absl::OkStatus();
    for (const PartyStatus& party : trio) status.Update(party.ready);
    if (status.ok()) break;
  }
  return status;
}

absl::Status Service::Ready(const Call& call, const Name& name) const {
  RETURN_IF_ERROR(Ready(call));
  ASSIGN_OR_RETURN(const ModelInfo model, Find(call, name.name(), name.version()));
  return model.health;
}

absl::StatusOr<inference::ModelMetadataResponse> Service::Metadata(const Call& call,
                                                                   const Name& name) const {
  ASSIGN_OR_RETURN(const ModelInfo model, Find(call, name.name(), name.version()));
  return MetadataOf(model);
}

absl::StatusOr<inference::ModelConfigResponse> Service::Config(const Call& call,
                                                               const Name& name) const {
  ASSIGN_OR_RETURN(const ModelInfo model, Find(call, name.name(), name.version()));
  inference::ModelConfigResponse response;
  *response.mutable_config() = ConfigOf(model, options_.max_batch);
  return response;
}

absl::StatusOr<inference::IndexResponse> Service::Index(const Call& call, bool only_ready) const {
  ASSIGN_OR_RETURN(const std::vector<ModelInfo> models, client_.Models(WithDeadline(call)));
  const absl::Status parties = Ready(call);
  inference::IndexResponse response;
  for (const ModelInfo& model : models) {
    const absl::Status& health = parties.ok() ? model.health : parties;
    if (only_ready && !health.ok()) continue;
    inference::IndexResponse::Model& entry = *response.add_models();
    entry.set_name(model.name);
    entry.set_version(model.version);
    entry.set_state(health.ok() ? "READY" : "UNAVAILABLE");
    entry.set_reason(absl::StrCat(health.message()));
  }
  return response;
}

absl::StatusOr<inference::StatisticsResponse> Service::Counts(const Call& call, const Name& name) {
  std::vector<ModelInfo> models;
  if (name.name().empty()) {
    ASSIGN_OR_RETURN(models, client_.Models(WithDeadline(call)));
  } else {
    ASSIGN_OR_RETURN(models.emplace_back(), Find(call, name.name(), name.version()));
  }
  inference::StatisticsResponse response;
  for (const ModelInfo& model : models) *response.add_model_stats() = statistics_.Of(model);
  return response;
}

absl::StatusOr<InferResult> Service::Infer(const Call& call, const Request& request) {
  const auto start = std::chrono::steady_clock::now();
  Call limited = call;
  if (request.timeout) {
    const auto deadline = std::chrono::system_clock::now() + *request.timeout;
    limited.deadline = std::min(deadline, call.deadline.value_or(deadline));
  }
  ASSIGN_OR_RETURN(const ModelInfo model, Find(limited, request.model, request.version));
  absl::StatusOr<InferResult> result = Compute(limited, model, request);
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  const int64_t rows = TakesBatches(model) ? client::RowsOf(request.inputs) : 1;
  statistics_.CountRequest(model, rows, time.count(), result);
  RETURN_IF_ERROR(result.status());
  RETURN_IF_ERROR(ShapeOutputs(request, TakesBatches(model), *result));
  TellOperator(result->warnings);
  return result;
}

absl::StatusOr<ModelInfo> Service::Find(const Call& call, const std::string& name,
                                        const std::string& version) const {
  ASSIGN_OR_RETURN(ModelInfo model, client_.Describe(name, WithDeadline(call)));
  if (version.empty() || version == "1" || version == model.version) return model;
  return absl::NotFoundError(
      absl::StrCat("model '", name, "' has only the version ", model.version));
}

absl::StatusOr<InferResult> Service::Compute(const Call& call, const ModelInfo& model,
                                             const Request& request) {
  auto options = WithDeadline<InferOptions>(call);
  for (const WantedOutput& output : request.outputs) options.fetch.push_back(output.name);
  if (request.version == model.version) options.version = model.version;
  std::stop_source cancel;
  options.stop = cancel.get_token();
  options.progress = [&](const Progress&) {
    if (call.is_abandoned()) cancel.request_stop();
  };
  if (request.sequence.id.empty() || !model.has_state) {
    return batcher_.Infer(model, request.inputs, options);
  }
  // An overflow starts and ends a sequence as any result does, or the parties could tell.
  options.keep_good_rows = true;
  const auto job = [&](const std::string& session) {
    options.session = session;
    return RunJob(model.name, request.inputs, options);
  };
  ASSIGN_OR_RETURN(InferResult result, sequences_.Step(call.caller, request, job));
  return client::KeepOrRefuse(std::move(result), {});
}

absl::StatusOr<InferResult> Service::RunJob(const std::string& model, const NamedTensors& inputs,
                                            const InferOptions& options) {
  ASSIGN_OR_RETURN(InferResult result, client_.Infer(model, inputs, options));
  statistics_.CountJob(model, result.version);
  return result;
}

void Service::TellOperator(const std::vector<std::string>& warnings) {
  for (const std::string& warning : warnings) {
    const absl::MutexLock lock(&mutex_);
    if (options_.warn && warned_.insert(warning).second) options_.warn(warning);
  }
}

}  // namespace tercet::gateway
