// The commands that set up and look after a deployment.
#include <iostream>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/cli/commands.h"
#include "client/cli/interrupt.h"
#include "client/cli/job.h"
#include "client/cli/load_model.h"
#include "client/core/internals.h"
#include "mpc/base/status_macros.h"
#include "mpc/channel/failed_check.h"

namespace tercet::cli {
namespace {

CallOptions Call(const Options& options) {
  CallOptions call;
  ConfigureCall(options, nullptr, call);
  return call;
}

std::string TensorsText(const std::vector<TensorInfo>& tensors) {
  return absl::StrJoin(tensors, ", ", [](std::string* out, auto& info) { *out += InfoText(info); });
}

void PrintModel(const ModelInfo& model) {
  std::vector<std::vector<std::string>> rows = {{"inputs", TensorsText(model.inputs)},
                                                {"outputs", TensorsText(model.outputs)}};
  if (const std::optional<ModelPolicy>& policy = model.policy) {
    rows.push_back(
        {"allowed", policy->allow.empty() ? "every client" : absl::StrJoin(policy->allow, ", ")});
    if (!policy->labels.empty())
      rows.push_back({"labels only", absl::StrJoin(policy->labels, ", ")});
  }
  PrintTable(rows, "l");
  for (const std::string& warning : model.warnings) Warn(warning);
}

const char* NounFor(const std::vector<GroupStatus>& groups) {
  return groups[0].size() == mpc::kTrio ? "trio" : "quartet";
}

// It is no one party's, so none is named.
bool IsDispute(const std::string& damage) {
  return absl::EndsWith(damage, mpc::FailedCheck(mpc::Check::kCatalog).message());
}

// Prints what the parties report as damaged, and fails if there is any.
absl::Status PrintDamage(const std::vector<GroupStatus>& trios) {
  absl::Status whole;
  for (size_t trio = 0; trio < trios.size(); ++trio) {
    for (size_t party = 0; party < trios[trio].size(); ++party) {
      for (const std::string& damage : trios[trio][party].damage) {
        const auto lists_it = [&](const PartyStatus& each) {
          return std::ranges::count(each.damage, damage) > 0;
        };
        if (IsDispute(damage) && std::ranges::all_of(trios[trio], lists_it)) {
          whole = mpc::FailedCheck(mpc::Check::kCatalog);
          if (party == 0) Print(absl::StrCat(NounFor(trios), " ", trio, ": ", damage));
          continue;
        }
        const std::string text =
            absl::StrCat(NounFor(trios), " ", trio, ", party ", party, ": ", damage);
        Print(text);
        whole.Update(absl::DataLossError(text));
      }
    }
  }
  return whole;
}

}  // namespace

absl::Status Init(const Options& options) {
  client::InitOptions init = options.init;
  init.parties = options.parties;
  if (init.addresses.empty()) init.addresses = client::TrialAddresses(init.parties);
  RETURN_IF_ERROR(client::Init(options.path, init));
  Print("Wrote keys and configs to " + options.path.string() + ". Start the parties with:");
  for (size_t party = 0; party < init.addresses.size(); ++party) {
    const auto config = options.path / absl::StrCat("party", party) / "party.pbtxt";
    Print("  tercet-party --config " + config.string() + " &");
  }
  Print("This machine now holds every key, so this is for trials only.");
  Print("Real operators each run `tercet keygen` and swap certificates.");
  return absl::OkStatus();
}

absl::Status Keygen(const Options& options) {
  ASSIGN_OR_RETURN(const std::string fingerprint, client::Keygen(options.path, options.name));
  const std::string stem = (options.path / options.name).string();
  Print("Wrote " + stem + ".key, which stays here, and " + stem + ".crt, which the others need.");
  Print("SHA-256 fingerprint, to compare by another channel: " + fingerprint);
  return absl::OkStatus();
}

absl::Status Deploy(const Options& options) {
  ASSIGN_OR_RETURN(const Client client, Client::Connect(options.config));
  ASSIGN_OR_RETURN(const graph::Model model, LoadModel(options));
  ProgressBar bar;
  DeployOptions deploy{
      .replace = options.replace, .allow = options.allow, .allow_all = options.allow_all};
  ConfigureCall(options, &bar, deploy);
  ASSIGN_OR_RETURN(const ModelInfo info,
                   ClientInternals::Deploy(client, options.name, model, deploy));
  bar.Clear();
  Print(absl::StrCat("Deployed ", info.name, ": ", info.parameters, " parameters, version ",
                     info.version));
  PrintModel(info);
  return absl::OkStatus();
}

absl::Status Status(const Options& options) {
  ASSIGN_OR_RETURN(const Client client, Client::Connect(options.config));
  const std::vector<GroupStatus> trios = client.StatusOfGroups(Call(options));
  std::vector<std::vector<std::string>> rows = {{NounFor(trios), "party", "address", "version",
                                                 "models", "running", "waiting", "link", "state"}};
  absl::Status all_ready;
  for (size_t trio = 0; trio < trios.size(); ++trio) {
    for (size_t index = 0; index < trios[trio].size(); ++index) {
      const PartyStatus& party = trios[trio][index];
      all_ready.Update(party.ready);
      const auto known = [&](int64_t n) { return party.version.empty() ? "" : absl::StrCat(n); };
      rows.push_back({absl::StrCat(trio), absl::StrCat(index), party.address, party.version,
                      known(party.models), known(party.running_jobs), known(party.waiting_jobs),
                      party.link,
                      party.ready.ok() ? "ready" : absl::StrCat(party.ready.message())});
    }
  }
  PrintTable(rows, "rrllrrrll");
  all_ready.Update(PrintDamage(trios));
  return all_ready;
}

absl::Status Models(const Options& options) {
  ASSIGN_OR_RETURN(const Client client, Client::Connect(options.config));
  ASSIGN_OR_RETURN(const std::vector<ModelInfo> models, client.Models(Call(options)));
  if (models.empty()) Print("There is no model that you own or may query.");
  for (const ModelInfo& model : models) {
    Print(model.version.empty()
              ? model.name + ":"
              : absl::StrCat(model.name, ": owned by ", model.owner, ", ", model.parameters,
                             " parameters, ", model.has_state ? "keeps state, " : "", "version ",
                             model.version));
    if (model.health.ok()) {
      PrintModel(model);
    } else {
      Print(absl::StrCat("  cannot be served: ", model.health.message()));
    }
  }
  return absl::OkStatus();
}

absl::Status Undeploy(const Options& options) {
  ASSIGN_OR_RETURN(const Client client, Client::Connect(options.config));
  RETURN_IF_ERROR(client.Undeploy(options.name, Call(options)));
  Print("Removed " + options.name);
  return absl::OkStatus();
}

absl::Status EndSession(const Options& options) {
  ASSIGN_OR_RETURN(const Client client, Client::Connect(options.config));
  ASSIGN_OR_RETURN(const bool known, ClientInternals::EndSession(client, options.name,
                                                                 options.session, Call(options)));
  if (known) {
    Print("Ended session " + options.session + " of " + options.name);
  } else {
    Warn("there was no session '" + options.session + "' of '" + options.name + "' to end");
  }
  return absl::OkStatus();
}

absl::Status Gateway(const Options& options) {
  ASSIGN_OR_RETURN(const Client client, Client::Connect(options.config));
  SetInterruptGrace(2 * gateway::kDrainTime);
  gateway::Options serving = options.gateway;
  serving.warn = Warn;
  return gateway::Serve(client, serving, Interrupted(), [](const gateway::Addresses& addresses) {
    Print("Listening on " + addresses.grpc);
    if (!addresses.http.empty()) Print("Listening for HTTP on " + addresses.http);
    std::cout.flush();
  });
}

}  // namespace tercet::cli
