#include "client/core/trio.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "client/core/quartet_catalog.h"
#include "client/core/trio_call.h"
#include "proto/identity/names.h"
#include "proto/rpc/seeds.h"

namespace tercet::client {
namespace {

constexpr std::chrono::seconds kQuickFailure{1};
constexpr std::chrono::seconds kStatusTimeout{5};
constexpr std::chrono::duration<double> kLongestTimeout = std::chrono::years(10);

absl::Status Ask(Trio& trio, const char* method, const google::protobuf::Message& request,
                 const CallLimits& limits, std::span<const PartyId> parties,
                 TrioCall::Handler handler = {}) {
  TrioCall call(trio, method, limits, std::move(handler));
  for (const PartyId party : parties) RETURN_IF_ERROR(call.Send(party, request, TrioCall::kLast));
  return call.Finish();
}

}  // namespace

CallLimits::CallLimits(const CallOptions& options) : stop(options.stop) {
  if (options.timeout && *options.timeout < kLongestTimeout) {
    deadline = Clock::now() + std::chrono::duration_cast<Clock::duration>(
                                  std::max(*options.timeout, std::chrono::duration<double>(0)));
  }
}

absl::Status CallLimits::Check() const {
  if (stop.stop_requested()) return absl::CancelledError("cancelled");
  if (deadline && Clock::now() >= *deadline) {
    return absl::DeadlineExceededError("the deadline passed before the parties had answered");
  }
  return absl::OkStatus();
}

absl::Status Trio::WithReconnect(const std::function<absl::Status()>& attempt) {
  const Clock::time_point start = Clock::now();
  absl::Status status = attempt();
  if (!absl::IsUnavailable(status) || Clock::now() > start + kQuickFailure) return status;
  for (const auto& connection : connections_) connection->Reset();
  return attempt();
}

Trio::Trio(const proto::Credentials& own, std::span<const proto::PinnedEndpoint> parties) {
  for (const proto::PinnedEndpoint& party : parties)
    connections_.push_back(std::make_unique<proto::Connection>(own, party));
}

GroupStatus Trio::Status(const CallLimits& limits) {
  CallLimits brief = limits;
  if (!brief.deadline) brief.deadline = Clock::now() + kStatusTimeout;
  GroupStatus statuses(size());
  WithReconnect([&] {
    PerParty<proto::StatusResponse> answers;
    TrioCall call(*this, kGetStatus, brief,
                  [&](PartyId party) -> google::protobuf::Message& { return answers[party]; });
    for (const PartyId party : members()) {
      call.Send(party, proto::StatusRequest(), TrioCall::kLast).IgnoreError();
    }
    const PerParty<absl::Status> reached = call.FinishEach();
    absl::Status all;
    for (const PartyId party : members()) {
      const proto::StatusResponse& answer = answers[party];
      PartyStatus& status = statuses[party];
      status = {
          connection(party).address(), reached[party],       answer.release(), answer.models(),
          answer.running_jobs(),       answer.waiting_jobs()};
      status.damage = {answer.damage().begin(), answer.damage().end()};
      status.link = answer.link();
      all.Update(reached[party]);
      if (!status.ready.ok()) continue;
      if (!answer.problem().empty()) status.ready = absl::UnavailableError(answer.problem());
      if (proto::PartiesIn(answer) != size()) {
        status.ready = absl::InvalidArgumentError(absl::StrCat(
            "it is one of ", proto::PartiesIn(answer), " parties, and the config lists ", size()));
      }
      if (answer.party() != party) {
        status.ready = absl::InvalidArgumentError(absl::StrCat(
            "this is party ", answer.party(), "; the config must list the parties in order"));
      }
    }
    return all;
  }).IgnoreError();
  return statuses;
}

absl::StatusOr<PerParty<proto::ListModelsResponse>> Trio::AskForModels(const std::string& name,
                                                                       const CallLimits& limits) {
  proto::ListModelsRequest request;
  request.set_name(name);
  PerParty<proto::ListModelsResponse> answers;
  RETURN_IF_ERROR(WithReconnect([&] {
    return Ask(*this, kListModels, request, limits, members(),
               [&](PartyId party) -> google::protobuf::Message& { return answers[party]; });
  }));
  return answers;
}

absl::StatusOr<std::vector<Trio::Description>> Trio::ListModels(const std::string& name,
                                                                const CallLimits& limits) {
  if (is_quartet()) return ListQuartetModels(*this, name, limits);
  ASSIGN_OR_RETURN(auto answers, AskForModels(name, limits));
  std::map<std::string, std::string> damage_by_upload;
  for (const PartyId party : members()) {
    for (const proto::ModelDescription& model : answers[party].models()) {
      if (model.damage().empty()) continue;
      damage_by_upload[model.name() + model.upload_id()] =
          absl::StrCat("party ", party, ": ", model.damage());
    }
  }
  std::vector<Description> models;
  for (proto::ModelDescription& model : *answers[kLeader].mutable_models()) {
    model.set_damage(damage_by_upload[model.name() + model.upload_id()]);
    models.push_back(std::make_shared<proto::ModelDescription>(std::move(model)));
  }
  return models;
}

absl::StatusOr<Trio::Description> Trio::Describe(const std::string& name,
                                                 const CallLimits& limits) {
  RETURN_IF_ERROR(proto::CheckName("model", name));
  ASSIGN_OR_RETURN(const std::vector<Description> models, ListModels(name, limits));
  if (models.size() != 1) return absl::InternalError("the leader did not describe the model");
  const absl::MutexLock lock(&mutex_);
  descriptions_[name] = models[0]->damage().empty() ? models[0] : nullptr;
  return models[0];
}

Trio::Description Trio::Remembered(const std::string& name) {
  const absl::MutexLock lock(&mutex_);
  const auto found = descriptions_.find(name);
  return found == descriptions_.end() ? nullptr : found->second;
}

void Trio::Forget(const std::string& name) {
  const absl::MutexLock lock(&mutex_);
  descriptions_.erase(name);
}

absl::StatusOr<Trio::Description> Trio::FindReplaced(const std::string& name,
                                                     const CallLimits& limits) {
  if (is_quartet()) return FindReplacedAtQuartet(*this, name, limits);
  ASSIGN_OR_RETURN(const auto answers, AskForModels("", limits));
  for (const PartyId party : {kLeader, kFollowers[0], kFollowers[1]}) {
    for (const proto::ModelDescription& model : answers[party].models()) {
      if (model.name() != name || model.signature().outputs().empty()) continue;
      return std::make_shared<const proto::ModelDescription>(model);
    }
  }
  return Description();
}

absl::Status Trio::Undeploy(const std::string& name, const CallLimits& limits) {
  RETURN_IF_ERROR(proto::CheckName("model", name));
  if (is_quartet()) return UndeployFromQuartet(*this, name, limits);
  RETURN_IF_ERROR(Describe(name, limits).status());
  proto::UndeployRequest request;
  request.set_name(name);
  RETURN_IF_ERROR(Ask(*this, kUndeploy, request, limits, kOnlyLeader));
  // It is decided. This only has the others drop their shares now, and not within a second.
  Ask(*this, kUndeploy, request, limits, kFollowers).IgnoreError();
  return absl::OkStatus();
}

absl::StatusOr<bool> Trio::EndSession(const std::string& model, const std::string& session,
                                      const CallLimits& limits) {
  proto::EndSessionRequest request;
  request.set_model(model);
  request.set_session(session);
  if (is_quartet()) return EndSessionAtQuartet(*this, request, limits);
  PerParty<proto::EndSessionResponse> answers;
  const auto ask = [&](std::span<const PartyId> parties) {
    return WithReconnect([&] {
      return Ask(*this, kEndSession, request, limits, parties,
                 [&](PartyId party) -> google::protobuf::Message& { return answers[party]; });
    });
  };
  // The leader first: it waits for the session's jobs, which still need the others' state.
  RETURN_IF_ERROR(ask(kOnlyLeader));
  RETURN_IF_ERROR(ask(kFollowers));
  return !std::ranges::all_of(std::span(answers).first(size()),
                              &proto::EndSessionResponse::unknown);
}

}  // namespace tercet::client
