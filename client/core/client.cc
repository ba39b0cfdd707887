#include "tercet/client.h"

#include <future>
#include <set>

#include "absl/strings/str_cat.h"
#include "client/core/deploy.h"
#include "client/core/describe.h"
#include "client/core/disagreement.h"
#include "client/core/fleet.h"
#include "client/core/internals.h"
#include "client/core/overflows.h"
#include "graph/owner/prepare.h"
#include "proto/identity/names.h"

namespace tercet {

using client::CallLimits;
using client::ModelInfoOf;
using client::PartyId;
using client::Trio;

class Client::Impl {
 public:
  std::string name;
  client::Fleet fleet;
};

namespace {

absl::Status CheckDeploy(const std::string& name, const DeployOptions& options) {
  if (options.allow_all && !options.allow.empty()) {
    return absl::InvalidArgumentError("allow some clients or all of them, not both");
  }
  for (const std::string& client : options.allow) {
    RETURN_IF_ERROR(proto::CheckName("client", client));
  }
  return proto::CheckName("model", name);
}

absl::Status CheckInfer(const InferOptions& options) {
  if (options.joint && (!options.session.empty() || !options.fetch.empty())) {
    return absl::InvalidArgumentError(
        "a joint job takes no session and no list to fetch: its terms name the outputs");
  }
  if (options.read_only && options.session.empty()) {
    return absl::InvalidArgumentError("a read-only job needs a session to read");
  }
  return options.session.empty() ? absl::OkStatus() : proto::CheckLabel("session", options.session);
}

// `copies` are those of the `trios` that answered.
ModelInfo MergedInfo(const std::vector<Trio::Description>& copies, size_t trios) {
  ModelInfo info = ModelInfoOf(*copies[0]);
  bool agree = copies.size() == trios;
  for (const Trio::Description& copy : copies) {
    info.health.Update(ModelInfoOf(*copy).health);
    agree &= client::VersionOf(*copy) == info.version;
  }
  if (!agree && info.health.ok()) {
    info.warnings.push_back(
        absl::StrCat("the trios do not all hold the same version of '", info.name,
                     "', and each result comes from just one; deploy it again with --replace"));
  }
  return info;
}

}  // namespace

absl::StatusOr<Client> Client::Connect(const std::filesystem::path& config_file) {
  const proto::ConfigFile file(config_file);
  ASSIGN_OR_RETURN(const auto config, file.Read<proto::ClientConfig>());
  ASSIGN_OR_RETURN(const proto::Credentials credentials,
                   file.ReadCredentials(config.key(), config.certificate()));
  if (config.trios().empty()) return file.Refuse("list the parties under `trios`");
  auto impl = std::make_shared<Impl>();
  impl->name = config.name();
  for (const proto::Trio& trio : config.trios()) {
    if (!mpc::IsGroupSize(trio.parties_size()))
      return file.Refuse(
          "every trio has exactly three `parties`, or four to catch one that cheats");
    // Otherwise a cheat could stop a job, to have it retried where nothing is checked.
    if (trio.parties_size() != config.trios(0).parties_size())
      return file.Refuse("groups of three and of four `parties` need configs of their own");
    std::vector<proto::PinnedEndpoint> parties(trio.parties_size());
    std::set<std::string> pins;
    for (const PartyId party : mpc::EveryParty(trio.parties_size())) {
      ASSIGN_OR_RETURN(parties[party], file.ReadEndpoint(trio.parties(party)));
      for (const proto::Certificate& pin : parties[party].certificates) {
        // Whoever holds that key would be sent two shares.
        if (!pins.insert(pin.pem).second) return file.Refuse("a trio lists a certificate twice");
      }
    }
    impl->fleet.Add(credentials, parties);
  }
  return Client(std::move(impl));
}

client::Fleet& ClientInternals::FleetOf(const Client& client) { return client.impl_->fleet; }

const std::string& Client::name() const { return impl_->name; }

absl::StatusOr<ModelInfo> ClientInternals::Deploy(const Client& client, const std::string& name,
                                                  const graph::Model& model,
                                                  const DeployOptions& options) {
  RETURN_IF_ERROR(CheckDeploy(name, options));
  return client::DeployToAll(client.impl_->fleet, name, model, options);
}

absl::StatusOr<ModelInfo> Client::Deploy(const std::string& name,
                                         const std::filesystem::path& onnx_file,
                                         const ModelOptions& model_options,
                                         const DeployOptions& options) const {
  RETURN_IF_ERROR(CheckDeploy(name, options));
  ASSIGN_OR_RETURN(const graph::Model model, graph::PrepareModel(onnx_file, model_options));
  return ClientInternals::Deploy(*this, name, model, options);
}

absl::Status Client::Undeploy(const std::string& name, const CallOptions& options) const {
  const CallLimits limits(options);
  absl::Status never_deployed;
  size_t absent = 0;
  RETURN_IF_ERROR(impl_->fleet.OnEach("removed from", [&](size_t index) {
    absl::Status status = impl_->fleet.trio(index).Undeploy(name, limits);
    if (!absl::IsNotFound(status)) return status;
    if (++absent == impl_->fleet.size()) never_deployed = status;
    return absl::OkStatus();
  }));
  return never_deployed;
}

absl::StatusOr<ModelInfo> Client::Describe(const std::string& name,
                                           const CallOptions& options) const {
  const CallLimits limits(options);
  Trio::Description model;
  RETURN_IF_ERROR(impl_->fleet.OnAny([&](Trio& trio) {
    ASSIGN_OR_RETURN(model, trio.Describe(name, limits));
    return model->damage().empty() ? absl::OkStatus() : absl::DataLossError(model->damage());
  }));
  return ModelInfoOf(*model);
}

absl::StatusOr<std::vector<ModelInfo>> Client::Models(const CallOptions& options) const {
  const CallLimits limits(options);
  std::map<std::string, std::vector<Trio::Description>> copies;
  size_t answered = 0;
  const absl::Status status = impl_->fleet.OnEach("reached", [&](size_t index) {
    ASSIGN_OR_RETURN(const auto models, impl_->fleet.trio(index).ListModels("", limits));
    ++answered;
    for (const Trio::Description& model : models) copies[model->name()].push_back(model);
    return absl::OkStatus();
  });
  if (answered == 0) return status;
  std::vector<ModelInfo> models;
  models.reserve(copies.size());
  for (const auto& [name, held] : copies) models.push_back(MergedInfo(held, answered));
  return models;
}

absl::StatusOr<client::SealedResult> ClientInternals::InferSealed(const Client& client,
                                                                  const std::string& model,
                                                                  const NamedTensors& inputs,
                                                                  const InferOptions& options) {
  RETURN_IF_ERROR(CheckInfer(options));
  client::FirstSignature signature;
  return client.impl_->fleet.Infer({client.name(), model, inputs, options, signature},
                                   CallLimits(options));
}

absl::StatusOr<InferResult> Client::Infer(const std::string& model, const NamedTensors& inputs,
                                          const InferOptions& options) const {
  ASSIGN_OR_RETURN(const auto sealed, ClientInternals::InferSealed(*this, model, inputs, options));
  ASSIGN_OR_RETURN(InferResult result, client::Unseal(sealed));
  return client::KeepOrRefuse(std::move(result), options);
}

absl::StatusOr<bool> ClientInternals::EndSession(const Client& client, const std::string& model,
                                                 const std::string& session,
                                                 const CallOptions& options) {
  RETURN_IF_ERROR(proto::CheckName("model", model));
  RETURN_IF_ERROR(proto::CheckLabel("session", session));
  client::Fleet& fleet = client.impl_->fleet;
  const size_t home = fleet.HomeOf(session);
  absl::StatusOr<bool> known = fleet.trio(home).EndSession(model, session, CallLimits(options));
  if (!known.ok()) return fleet.Blame(home, known.status());
  return known;
}

absl::Status Client::EndSession(const std::string& model, const std::string& session,
                                const CallOptions& options) const {
  return ClientInternals::EndSession(*this, model, session, options).status();
}

std::vector<GroupStatus> ClientInternals::PartiesStatus(const Client& client,
                                                        const CallOptions& options) {
  const CallLimits limits(options);
  client::Fleet& fleet = client.impl_->fleet;
  std::vector<std::future<GroupStatus>> asked;
  for (size_t index = 0; index < fleet.size(); ++index) {
    asked.push_back(std::async(index == 0 ? std::launch::deferred : std::launch::async,
                               [&, index] { return fleet.trio(index).Status(limits); }));
  }
  std::vector<GroupStatus> statuses;
  for (std::future<GroupStatus>& status : asked) statuses.push_back(status.get());
  return statuses;
}

std::vector<GroupStatus> Client::StatusOfGroups(const CallOptions& options) const {
  const CallLimits limits(options);
  std::vector<GroupStatus> statuses = ClientInternals::PartiesStatus(*this, options);
  client::AddDisagreements(impl_->fleet, limits, statuses);
  return statuses;
}

std::vector<TrioStatus> Client::Status(const CallOptions& options) const {
  std::vector<TrioStatus> trios;
  for (const GroupStatus& group : StatusOfGroups(options)) {
    TrioStatus& first_three = trios.emplace_back();
    std::copy_n(group.begin(), first_three.size(), first_three.begin());
    const absl::Status& fourth = group.back().ready;
    if (group.size() == mpc::kTrio || fourth.ok()) continue;
    first_three[mpc::kLeader].ready.Update(
        {fourth.code(), absl::StrCat("party 3: ", fourth.message())});
  }
  return trios;
}

}  // namespace tercet
