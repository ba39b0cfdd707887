// --from and --to.
#include <algorithm>

#include "absl/strings/str_join.h"
#include "graph/import/passes.h"

namespace tercet::graph {
namespace {

// For each tensor that is computed from one of the sources, one such source.
ByName<std::string> Downstream(const Draft& draft, const std::vector<std::string>& sources) {
  ByName<std::vector<const Node*>> readers;
  for (const Node& node : draft.nodes) {
    for (const std::string& input : node.inputs) readers[input].push_back(&node);
  }
  ByName<std::string> reached;
  absl::flat_hash_set<const Node*> visited;
  for (const std::string& source : sources) reached[source] = source;
  for (std::vector<std::string> pending = sources; !pending.empty();) {
    const std::string tensor = std::move(pending.back());
    const std::string source = reached[tensor];
    pending.pop_back();
    for (const Node* node : readers[tensor]) {
      if (!visited.insert(node).second) continue;
      for (const std::string& output : node->outputs) {
        if (!output.empty() && reached.emplace(output, source).second) pending.push_back(output);
      }
    }
  }
  return reached;
}

absl::Status StartFrom(Draft& draft, const std::vector<std::string>& from, bool all_outputs) {
  const NameSet given(from.begin(), from.end());
  std::vector<std::string> withheld;
  for (const DraftInput& input : draft.inputs) {
    if (!given.contains(input.name)) withheld.push_back(input.name);
  }
  draft.inputs.clear();
  for (const std::string& name : from) {
    DeclaredType type = draft.declared[name];
    if (type.element == 0) type.element = static_cast<int>(DataType::kFloat32);
    draft.inputs.push_back({name, type});
    draft.constants.erase(name);
  }
  for (Node& node : draft.nodes) {
    for (std::string& output : node.outputs) {
      if (given.contains(output)) output.clear();
    }
  }

  const ByName<std::string> reached = Downstream(draft, from);
  const auto is_reached = [&](const DraftOutput& output) {
    return reached.contains(output.source);
  };
  if (!all_outputs && std::ranges::any_of(draft.outputs, is_reached)) {
    std::erase_if(draft.outputs, std::not_fn(is_reached));
  }
  const ByName<std::string> lacking = Downstream(draft, withheld);
  for (const DraftOutput& output : draft.outputs) {
    if (!is_reached(output)) {
      return Refuse("'", output.name, "' is not reachable from --from '",
                    absl::StrJoin(from, "', '"), "'");
    }
    if (const auto input = lacking.find(output.source); input != lacking.end()) {
      return Refuse("'", output.name, "' also needs the input '", input->second,
                    "', which is not given; add --from ", input->second);
    }
  }
  return absl::OkStatus();
}

// Without repeats.
absl::StatusOr<std::vector<std::string>> KnownTensors(const Draft& draft, const char* flag,
                                                      std::span<const std::string> names) {
  std::vector<std::string> known;
  NameSet seen;
  for (const std::string& name : names) {
    if (!draft.names.contains(name)) {
      return Refuse(flag, " '", name, "': the model has no tensor of that name");
    }
    if (seen.insert(name).second) known.push_back(name);
  }
  return known;
}

}  // namespace

absl::Status CutGraph(Draft& draft, std::span<const std::string> from,
                      std::span<const std::string> to) {
  const auto starts = KnownTensors(draft, "--from", from);
  const auto ends = KnownTensors(draft, "--to", to);
  if (!starts.ok() || !ends.ok()) return starts.ok() ? ends.status() : starts.status();

  if (!to.empty()) draft.outputs.clear();
  for (const std::string& name : *ends) draft.outputs.push_back({name, draft.declared[name], name});
  if (!from.empty()) return StartFrom(draft, *starts, !to.empty());
  if (to.empty()) return absl::OkStatus();

  Prune(draft);
  const Wiring wiring(draft);
  std::erase_if(draft.inputs, [&](const DraftInput& input) {
    return wiring.Readers(input.name).empty() && !wiring.IsShapeRead(input.name) &&
           !wiring.IsOutput(input.name);
  });
  return absl::OkStatus();
}

}  // namespace tercet::graph
