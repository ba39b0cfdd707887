#include "client/core/disagreement.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "client/core/describe.h"
#include "mpc/channel/failed_check.h"

namespace tercet::client {
namespace {

constexpr std::chrono::seconds kListingTimeout{5};

// `copy` is null if its trio lists none. Empty if there is nothing to say.
std::string DifferenceText(const Trio::Description& copy, size_t other_trio,
                           const proto::ModelDescription& other) {
  // Damage is reported already, and hides the version.
  if (copy && (!copy->damage().empty() || AreCopies(*copy, other))) return "";
  return absl::StrCat("the trios do not all hold the same version of '", other.name(),
                      "': this one lists ", copy ? VersionOf(*copy) : "none", ", and trio ",
                      other_trio, " lists ", VersionOf(other),
                      "; deploy it again with --replace, or undeploy it");
}

}  // namespace

bool AreCopies(const proto::ModelDescription& a, const proto::ModelDescription& b) {
  return VersionOf(a) == VersionOf(b) ||
         (!a.graph_digest().empty() && a.graph_digest() == b.graph_digest());
}

void AddDisagreements(Fleet& fleet, const CallLimits& limits, std::vector<GroupStatus>& statuses) {
  if (fleet.size() == 1 && !fleet.trio(0).is_quartet()) return;
  std::map<size_t, std::map<std::string, Trio::Description>> by_trio;
  std::map<std::string, size_t> first_holders;
  for (size_t index = 0; index < fleet.size(); ++index) {
    const auto is_ready = [](const PartyStatus& party) { return party.ready.ok(); };
    if (!std::ranges::all_of(statuses[index], is_ready)) continue;
    CallLimits brief = limits;
    if (!brief.deadline) brief.deadline = Clock::now() + kListingTimeout;
    const auto models = fleet.trio(index).ListModels("", brief);
    if (!models.ok()) continue;
    auto& held = by_trio[index];
    for (const Trio::Description& model : *models) {
      held[model->name()] = model;
      if (model->damage() == mpc::FailedCheck(mpc::Check::kCatalog).message()) {
        for (PartyStatus& party : statuses[index])
          party.damage.push_back(
              absl::StrCat("for the model '", model->name(), "', ", model->damage()));
      }
      if (model->damage().empty()) first_holders.emplace(model->name(), index);
    }
  }
  for (auto& [index, held] : by_trio) {
    for (const auto& [name, holder] : first_holders) {
      std::string text = DifferenceText(held[name], holder, *by_trio[holder][name]);
      if (!text.empty()) statuses[index][kLeader].damage.push_back(std::move(text));
    }
  }
}

}  // namespace tercet::client
