#include "client/core/deploy.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "client/core/describe.h"
#include "client/core/masking.h"
#include "client/core/trio_call.h"
#include "client/core/witnesses.h"
#include "graph/program/program.h"
#include "mpc/channel/failed_check.h"
#include "proto/identity/names.h"

namespace tercet::client {
namespace {

std::vector<Plaintext> WeightsOf(const graph::Model& model) {
  std::vector<Plaintext> secrets;
  for (const proto::Weight& weight : model.graph.weights()) {
    secrets.push_back({model.weights[secrets.size()], graph::FromProto(weight.encoding()),
                       graph::kWeightBits, absl::StrCat("weight '", weight.name(), "'")});
  }
  return secrets;
}

absl::Status Upload(TrioCall& call, proto::DeployHeader header, const std::string& graph,
                    Masker& weights, ProgressMeter& progress) {
  proto::DeployRequest first;
  *first.mutable_header() = std::move(header);
  first.set_data(graph.substr(0, proto::kChunkBytes));
  for (const PartyId party : call.trio().members()) {
    *first.mutable_header()->mutable_seeds() = weights.SeedsFor(party);
    RETURN_IF_ERROR(call.Send(party, first));
  }
  for (size_t sent = proto::kChunkBytes; sent < graph.size(); sent += proto::kChunkBytes) {
    RETURN_IF_ERROR(call.SendData(call.trio().members(), graph.substr(sent, proto::kChunkBytes)));
  }
  while (!weights.done()) {
    ASSIGN_OR_RETURN(std::string chunk, weights.Next());
    RETURN_IF_ERROR(call.SendData(mpc::AllButDealer(call.trio().size()), std::move(chunk)));
    progress.Update(Progress::kUploading, weights.fraction_done());
  }
  progress.Update(Progress::kWaiting, 0);
  return absl::OkStatus();
}

// A quartet's parties have staged the model, and each waits for the owner's word.
absl::StatusOr<proto::ModelDescription> CommitAtQuartet(
    TrioCall& call, const PerParty<proto::DeployResponse>& answers) {
  RETURN_IF_ERROR(
      call.Await([&] { return std::ranges::all_of(answers, &proto::DeployResponse::has_model); }));
  Copies copies;
  for (const proto::DeployResponse& answer : answers) copies.push_back(&answer.model());
  if (!CommonCopy(copies, mpc::kQuartet)) return mpc::FailedCheck(mpc::Check::kCatalog);
  proto::ModelDescription agreed = *copies[0];  // A cheat could still answer again.
  proto::DeployRequest confirmation;
  confirmation.set_commit(true);
  RETURN_IF_ERROR(call.SendCommit(confirmation));
  const absl::Status status = call.FinishCommit();
  if (status.ok()) return agreed;
  return absl::Status(status.code(), absl::StrCat(status.message(),
                                                  ". Other parties may have taken the new model; ",
                                                  "deploy it again with --replace"));
}

// `header` has what is the same for all trios.
absl::StatusOr<proto::ModelDescription> DeployTo(Trio& trio, proto::DeployHeader header,
                                                 const graph::Model& model,
                                                 const DeployOptions& options,
                                                 const CallLimits& limits) {
  const std::vector<Plaintext> secrets = WeightsOf(model);
  ASSIGN_OR_RETURN(Masker weights, Masker::Create(secrets, trio.size()));
  const std::string graph = model.graph.SerializeAsString();
  ASSIGN_OR_RETURN(*header.mutable_upload_id(), proto::RandomId());
  header.set_graph_bytes(std::ssize(graph));

  PerParty<proto::DeployResponse> answers;
  TrioCall call(trio, kDeploy, limits,
                [&](PartyId party) -> google::protobuf::Message& { return answers[party]; });
  call.ExpectCommit();
  ProgressMeter progress(options.progress);
  absl::Status uploaded = Upload(call, std::move(header), graph, weights, progress);
  if (trio.is_quartet()) return uploaded.ok() ? CommitAtQuartet(call, answers) : uploaded;
  if (uploaded.ok()) uploaded = call.Finish();
  // Once the leader has committed, a party that failed catches up by itself.
  if (!answers[kLeader].has_model()) {
    return uploaded.ok() ? absl::InternalError("the leader did not confirm the deploy") : uploaded;
  }
  return answers[kLeader].model();
}

// By trio, as Trio::FindReplaced.
using Replaced = std::vector<absl::StatusOr<Trio::Description>>;

// The list that all trios keep, so that one which missed a deploy does not get a wider one.
absl::StatusOr<std::optional<proto::Policy>> KeptPolicy(const Fleet& fleet,
                                                        const Replaced& replaced) {
  constexpr char kRemedy[] = "; say who may query the model, with --allow or --allow-all";
  std::optional<proto::Policy> kept;
  absl::Status unreached;
  for (size_t index = 0; index < replaced.size(); ++index) {
    unreached.Update(fleet.Blame(index, replaced[index].status()));
    const Trio::Description model = replaced[index].value_or(nullptr);
    if (!model || !model->has_policy()) continue;
    if (kept && !std::ranges::equal(kept->allow(), model->policy().allow())) {
      return absl::InvalidArgumentError(
          absl::StrCat("the trios hold different lists of clients", kRemedy));
    }
    kept = model->policy();
  }
  if (kept || unreached.ok() || fleet.size() == 1) return kept;
  return absl::Status(unreached.code(),
                      absl::StrCat(unreached.message(), ". It may hold a list to keep", kRemedy));
}

absl::StatusOr<proto::DeployHeader> CommonHeader(const Fleet& fleet, const std::string& name,
                                                 const DeployOptions& options,
                                                 const Replaced& replaced) {
  proto::DeployHeader header;
  ASSIGN_OR_RETURN(*header.mutable_deploy_id(), proto::RandomId());
  header.set_name(name);
  header.set_replace(options.replace);
  header.mutable_allow()->Add(options.allow.begin(), options.allow.end());
  header.set_allow_all(options.allow_all);
  if (!options.replace || options.allow_all || !options.allow.empty()) return header;
  ASSIGN_OR_RETURN(const std::optional<proto::Policy> kept, KeptPolicy(fleet, replaced));
  if (kept) *header.mutable_replaced_policy() = *kept;
  return header;
}

ModelInfo DeployedInfo(const proto::ModelDescription& deployed, const graph::Model& model,
                       const Replaced& replaced) {
  ModelInfo info = ModelInfoOf(deployed);
  for (const absl::StatusOr<Trio::Description>& before : replaced) {
    if (!before.value_or(nullptr)) continue;
    for (std::string& sentence : NewDisclosures(**before, deployed)) {
      if (std::ranges::count(info.warnings, sentence) == 0) {
        info.warnings.push_back(std::move(sentence));
      }
    }
  }
  for (const std::string& fitted : model.public_fitted) {
    info.warnings.push_back("public to the parties, though it may be fitted to your data: " +
                            fitted);
  }
  info.warnings.insert(info.warnings.end(), model.warnings.begin(), model.warnings.end());
  return info;
}

}  // namespace

absl::StatusOr<ModelInfo> DeployToAll(Fleet& fleet, const std::string& name,
                                      const graph::Model& model, const DeployOptions& options) {
  const CallLimits limits(options);
  Replaced replaced;
  for (size_t index = 0; index < fleet.size(); ++index) {
    replaced.push_back(fleet.trio(index).FindReplaced(name, limits));
  }
  ASSIGN_OR_RETURN(const proto::DeployHeader header, CommonHeader(fleet, name, options, replaced));

  std::optional<ModelInfo> info;
  const absl::Status status = fleet.OnEach("deployed to", [&](size_t index) -> absl::Status {
    RETURN_IF_ERROR(replaced[index].status());
    Trio& trio = fleet.trio(index);
    // An upload is never repeated, so connections that broke during the others' are found out
    // first.
    if (index > 0) RETURN_IF_ERROR(trio.ListModels("", limits).status());
    ASSIGN_OR_RETURN(const auto deployed, DeployTo(trio, header, model, options, limits));
    trio.Forget(name);
    info = DeployedInfo(deployed, model, replaced);
    return absl::OkStatus();
  });
  if (status.ok()) return *std::move(info);
  // What some trios now reveal is said although others were missed.
  std::string message(status.message());
  for (const std::string& warning : info.value_or(ModelInfo()).warnings) message += "; " + warning;
  return absl::Status(status.code(), message);
}

}  // namespace tercet::client
