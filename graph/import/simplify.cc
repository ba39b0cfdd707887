// Nodes that do nothing, or do it in a costly order.
#include "graph/import/passes.h"

namespace tercet::graph {
namespace {

bool IsInactiveDropout(const Draft& draft, const Node& node) {
  if (node.op != "Dropout" || !node.output(1).empty()) return false;
  const Tensor* training = draft.Constant(node.input(2));
  return node.input(2).empty() || (training && training->size() == 1 && !training->values()[0]);
}

}  // namespace

void RemoveIdentities(Draft& draft) {
  ByName<int> input_types;
  for (const DraftInput& input : draft.inputs) input_types[input.name] = input.type.element;
  ByName<std::string> originals;
  const auto resolve = [&](std::string& name) {
    if (const auto found = originals.find(name); found != originals.end()) name = found->second;
  };
  std::vector<Node> kept;
  for (Node& node : draft.nodes) {
    for (std::string& input : node.inputs) resolve(input);
    const auto type = input_types.find(node.input(0));
    const bool idle_cast =
        node.op == "Cast" && type != input_types.end() && type->second == node.Int("to", 0);
    if ((node.op == "Identity" || idle_cast || IsInactiveDropout(draft, node)) &&
        !node.input(0).empty() && !node.output(0).empty()) {
      originals[node.output(0)] = node.input(0);
    } else {
      kept.push_back(std::move(node));
    }
  }
  draft.nodes = std::move(kept);
  for (DraftOutput& output : draft.outputs) resolve(output.source);
}

void PoolBeforeRelu(Draft& draft) {
  const Wiring wiring(draft);
  for (Node& relu : draft.nodes) {
    if (relu.op != "Relu" || wiring.IsShapeRead(relu.output(0))) continue;
    Node* pool = wiring.OnlyReader(relu.output(0), "MaxPool");
    if (pool == nullptr || !pool->output(1).empty()) continue;
    std::swap(relu, *pool);
    std::swap(relu.inputs, pool->inputs);
    std::swap(relu.outputs, pool->outputs);
  }
}

}  // namespace tercet::graph
