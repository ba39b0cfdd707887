#include "client/core/quartet_catalog.h"

#include "absl/strings/str_cat.h"
#include "client/core/trio_call.h"
#include "client/core/witnesses.h"
#include "mpc/channel/failed_check.h"
#include "proto/identity/names.h"

namespace tercet::client {
namespace {

// A party answers after a commit that it has begun, but a request may pass a whole deploy.
constexpr int kLooksDuringADeploy = 4;
constexpr std::chrono::seconds kUndeployTimeout{30};

// Asks all four. A party that has no such model is no failure, unless none has it.
absl::Status AskEach(Trio& quartet, const char* method, const google::protobuf::Message& request,
                     const CallLimits& limits, TrioCall::Handler handler = {}) {
  TrioCall call(quartet, method, limits, std::move(handler));
  call.Tolerate(absl::StatusCode::kNotFound);
  for (const PartyId party : quartet.members())
    RETURN_IF_ERROR(call.Send(party, request, TrioCall::kLast));
  RETURN_IF_ERROR(call.Finish());
  const PerParty<absl::Status> statuses = call.FinishEach();
  return std::ranges::any_of(statuses, &absl::Status::ok) ? absl::OkStatus()
                                                          : call.ToleratedStatus();
}

struct Listings {
  absl::Status Fetch(Trio& quartet, const std::string& name, const CallLimits& limits) {
    proto::ListModelsRequest request;
    request.set_name(name);
    request.set_parties(mpc::kQuartet);
    RETURN_IF_ERROR(quartet.WithReconnect([&] {
      answers = {};
      return AskEach(quartet, kListModels, request, limits,
                     [&](PartyId party) -> google::protobuf::Message& { return answers[party]; });
    }));
    by_name.clear();
    if (!name.empty()) by_name[name].resize(mpc::kQuartet);
    for (const PartyId party : quartet.members()) {
      for (const proto::ModelDescription& model : answers[party].models()) {
        const bool is_wanted =
            name.empty() ? proto::CheckName("model", model.name()).ok() : model.name() == name;
        if (!is_wanted) continue;
        by_name.try_emplace(model.name(), mpc::kQuartet).first->second[party] = &model;
      }
    }
    return absl::OkStatus();
  }

  PerParty<proto::ListModelsResponse> answers;
  std::map<std::string, Copies> by_name;
};

Trio::Description OnlyNamed(const std::string& name, const std::string& damage) {
  proto::ModelDescription model;
  model.set_name(name);
  model.set_damage(damage);
  return std::make_shared<const proto::ModelDescription>(std::move(model));
}

// Null if the parties differ. One that cannot serve the model says so for itself.
Trio::Description Agreed(const std::string& name, const Copies& copies) {
  for (const PartyId party : mpc::kAllRoles) {
    if (!copies[party] || copies[party]->damage().empty()) continue;
    return OnlyNamed(name, absl::StrCat("party ", party, ": ", copies[party]->damage()));
  }
  const proto::ModelDescription* common = CommonCopy(copies, mpc::kQuartet);
  return common ? std::make_shared<const proto::ModelDescription>(*common) : nullptr;
}

}  // namespace

absl::StatusOr<std::vector<Trio::Description>> ListQuartetModels(Trio& quartet,
                                                                 const std::string& name,
                                                                 const CallLimits& limits) {
  const absl::Status differ = mpc::FailedCheck(mpc::Check::kCatalog);
  for (int look = 1;; ++look) {
    Listings listings;
    RETURN_IF_ERROR(listings.Fetch(quartet, name, limits));
    std::vector<Trio::Description> models;
    bool agree = true, may_settle = look < kLooksDuringADeploy;
    for (const auto& [listed, copies] : listings.by_name) {
      if (models.emplace_back(Agreed(listed, copies))) continue;
      models.back() = OnlyNamed(listed, std::string{differ.message()});
      agree = false;
      may_settle &= DifferOnlyInVersion(copies);
    }
    if (agree || (!may_settle && name.empty())) return models;
    if (!may_settle) return differ;
  }
}

absl::StatusOr<Trio::Description> FindReplacedAtQuartet(Trio& quartet, const std::string& name,
                                                        const CallLimits& limits) {
  Listings listings;
  RETURN_IF_ERROR(listings.Fetch(quartet, "", limits));
  Copies whole = listings.by_name[name];
  std::erase_if(whole, [](const auto* copy) { return copy && !copy->damage().empty(); });
  const proto::ModelDescription* common = CommonCopy(whole, 2);
  return common ? std::make_shared<const proto::ModelDescription>(*common) : nullptr;
}

absl::Status UndeployFromQuartet(Trio& quartet, const std::string& name, const CallLimits& limits) {
  proto::UndeployRequest request;
  request.set_name(name);
  request.set_parties(mpc::kQuartet);
  CallLimits bounded = limits;
  if (!bounded.deadline) bounded.deadline = Clock::now() + kUndeployTimeout;
  bool removed = false;
  const absl::Status status = quartet.WithReconnect([&] {
    TrioCall call(quartet, kUndeploy, bounded, {});
    call.Tolerate(absl::StatusCode::kNotFound);
    for (const PartyId party : quartet.members())
      RETURN_IF_ERROR(call.Send(party, request, TrioCall::kLast));
    removed |= std::ranges::any_of(call.FinishEach(), &absl::Status::ok);
    RETURN_IF_ERROR(call.Finish());
    return removed ? absl::OkStatus() : call.ToleratedStatus();
  });
  if (status.ok() || !removed) return status;
  return {status.code(), absl::StrCat(status.message(), ". Other parties have removed '", name,
                                      "', which stops its jobs; repeat this to free the rest")};
}

absl::StatusOr<bool> EndSessionAtQuartet(Trio& quartet, proto::EndSessionRequest request,
                                         const CallLimits& limits) {
  request.set_parties(mpc::kQuartet);
  PerParty<proto::EndSessionResponse> answers;
  RETURN_IF_ERROR(quartet.WithReconnect([&] {
    for (auto& answer : answers) answer.set_unknown(true);  // One without the model gives none.
    ASSIGN_OR_RETURN(*request.mutable_job_id(), proto::RandomId());
    return AskEach(quartet, kEndSession, request, limits,
                   [&](PartyId party) -> google::protobuf::Message& { return answers[party]; });
  }));
  return !std::ranges::all_of(answers, &proto::EndSessionResponse::unknown);
}

}  // namespace tercet::client
