// What the graph's use of an input says about its values.
#include <algorithm>

#include "graph/import/passes.h"

namespace tercet::graph {
namespace {

bool IsOneOf(const std::string& op, std::initializer_list<std::string_view> ops) {
  return std::ranges::count(ops, op) > 0;
}

class IndexRanges {
 public:
  IndexRanges(const Draft& draft, const Wiring& wiring) : draft_(draft), wiring_(wiring) {
    for (auto node = draft.nodes.rbegin(); node != draft.nodes.rend(); ++node) {
      for (const std::string& output : node->outputs) {
        if (const std::optional<Range> range = Of(output)) ranges_[output] = *range;
      }
    }
  }

  // The indices that every table allows which all of the tensor indexes. Failing that, if each of
  // its readers takes a part and indexes with it, those that any allows.
  std::optional<Range> Of(const std::string& tensor) const {
    std::optional<Range> whole;
    std::optional<Range> parts;
    bool all_parts_index = !wiring_.IsOutput(tensor);
    for (const auto& [node, input] : wiring_.Readers(tensor)) {
      if (const std::optional<Range> range = input == 1 ? TableRange(*node) : PassedOn(*node)) {
        whole = Range{std::max(range->min, whole.value_or(*range).min),
                      std::min(range->max, whole.value_or(*range).max)};
      }
      all_parts_index &= input == 0 && IsOneOf(node->op, {"Slice", "Split", "Gather"});
      for (size_t i = 0; all_parts_index && i < node->outputs.size(); ++i) {
        const auto part = ranges_.find(node->outputs[i]);
        all_parts_index = part != ranges_.end();
        if (!all_parts_index) break;
        parts = Range{std::min(part->second.min, parts.value_or(part->second).min),
                      std::max(part->second.max, parts.value_or(part->second).max)};
      }
    }
    return whole || !all_parts_index ? whole : parts;
  }

 private:
  std::optional<Range> PassedOn(const Node& node) const {
    const int64_t to = node.op == "Cast" ? node.Int("to", 0) : 0;
    const bool keeps_values =
        IsOneOf(node.op, {"Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Expand"}) ||
        to == static_cast<int>(DataType::kInt64) || to == static_cast<int>(DataType::kInt32);
    const auto range = ranges_.find(node.output(0));
    return keeps_values && range != ranges_.end() ? std::optional(range->second) : std::nullopt;
  }

  std::optional<Range> TableRange(const Node& node) const {
    if (!IsOneOf(node.op, {"Gather", "GatherElements", "ArrayFeatureExtractor"})) return {};
    const Shape shape = draft_.KnownShape(node.input(0));
    const int64_t rank = std::ssize(shape);
    const bool from_end = node.op != "ArrayFeatureExtractor";
    const int64_t axis = node.Int("axis", from_end ? 0 : -1);
    if (axis < -rank || axis >= rank) return {};
    const auto size = static_cast<double>(shape[axis < 0 ? axis + rank : axis]);
    return size > 0 ? std::optional(Range{from_end ? -size : 0, size - 1}) : std::nullopt;
  }

  const Draft& draft_;
  const Wiring& wiring_;
  ByName<Range> ranges_;
};

// The input and its thresholds, if it is only ever compared with constants of their own.
std::vector<std::string> ComparedOnly(const Draft& draft, const Wiring& wiring,
                                      const DraftInput& input) {
  if (input.type.element != static_cast<int>(DataType::kFloat32) || !input.state_from.empty() ||
      wiring.IsOutput(input.name)) {
    return {};
  }
  std::vector<std::string> tensors;
  for (const auto& [node, position] : wiring.Readers(input.name)) {
    if (RoleOf(*node, position) != kCompared) return {};
    for (int i = 0; i < node->inputs.size(); ++i) {
      const std::string& name = node->inputs[i];
      if (RoleOf(*node, i) != kCompared) continue;
      if (i != position && !(draft.Constant(name) && wiring.OnlyReader(name))) return {};
      tensors.push_back(name);
    }
  }
  return tensors;
}

}  // namespace

void DescribeInputs(Draft& draft) {
  const Wiring wiring(draft);
  const IndexRanges ranges(draft, wiring);
  for (DraftInput& input : draft.inputs) {
    if (input.state_from.empty()) input.index_range = ranges.Of(input.name);
    for (std::string& name : ComparedOnly(draft, wiring, input)) {
      draft.ordered_floats.insert(std::move(name));
    }
  }
}

}  // namespace tercet::graph
