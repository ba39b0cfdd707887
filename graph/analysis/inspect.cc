#include "graph/analysis/inspect.h"

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "graph/compiler/compile.h"
#include "graph/generation/passes.h"
#include "graph/model/overflow_tests.h"
#include "graph/model/signature.h"
#include "graph/program/planner.h"
#include "graph/rows/independence.h"
#include "graph/tensor/shape.h"
#include "mpc/base/status_macros.h"

namespace tercet::graph {
namespace {

// As measured where three parties share two cores of a 2021 server.
constexpr double kMultiplyAddsPerSecond = 1e10;
constexpr double kBytesHandledPerSecond = 3.4e8;
constexpr double kWorkPerSecond = 4e8;
constexpr double kOverheadOfARound = 2e-4;

std::vector<Inspection::Tensor> Describe(const std::vector<Port>& ports) {
  std::vector<Inspection::Tensor> tensors;
  for (const Port& p : ports) {
    if (p.name != kLostStateName)
      tensors.push_back({p.name, p.type, p.shape, p.encoding, p.state_of});
  }
  return tensors;
}

absl::StatusOr<std::vector<Shape>> SuppliedShapes(const proto::Signature& signature,
                                                  std::map<std::string, Shape> given,
                                                  bool& assumed) {
  std::vector<Shape> shapes;
  const auto& inputs = signature.inputs();
  const auto is_supplied = [](const proto::Input& input) { return input.state_from().empty(); };
  const bool only_one = std::count_if(inputs.begin(), inputs.end(), is_supplied) == 1;
  for (const proto::Input& input : inputs) {
    if (!is_supplied(input)) continue;
    if (auto entry = given.extract(only_one && given.contains("") ? "" : input.name())) {
      shapes.push_back(entry.mapped());
      continue;
    }
    if (!input.tensor().rank_known()) {
      return absl::InvalidArgumentError(
          absl::StrCat("input '", input.name(), "' declares no shape; give one with --shape"));
    }
    Shape& shape = shapes.emplace_back();
    for (const proto::Dimension& dim : input.tensor().dims()) {
      assumed |= !dim.has_size();
      shape.push_back(dim.has_size() ? dim.size() : shape.empty() ? 1 : 32);
    }
  }
  if (given.empty()) return shapes;
  return absl::InvalidArgumentError(
      absl::StrCat("the model has no input '", given.begin()->first, "'"));
}

// Of a model that generates: its encoder's, or else the pass that reads the last of these tokens.
absl::StatusOr<ProgramPtr> ProgramFor(const Model& model, const std::vector<Shape>& supplied) {
  const proto::Signature& signature = model.graph.signature();
  if (!model.graph.has_decoder()) {
    ASSIGN_OR_RETURN(std::vector<Shape> all, WithInitialState(signature, supplied));
    return Compile(model.graph,
                   {.inputs = std::move(all), .link = model.link, .parties = model.parties});
  }
  RETURN_IF_ERROR(CheckInputShape(signature.inputs(0), supplied[0]));
  PassPlanner planner(model.graph, {.link = model.link, .parties = model.parties},
                      [&](const JobShape& job, Reuse) { return Compile(model.graph, job); });
  if (signature.generation().has_start_token()) return planner.PlanEncoder(supplied[0]);
  const int64_t length = ElementCount(supplied[0]), context = signature.generation().context();
  if (length < 1 || length > context) {
    return absl::InvalidArgumentError(absl::StrCat("the model reads 1 to ", context, " tokens"));
  }
  ASSIGN_OR_RETURN(const PassPrograms pass, planner.Plan({length - 1, 1, 1}, {}));
  return pass.main;
}

std::string Quoted(const std::string& text) {
  return absl::StrCat(
      "\"", absl::StrReplaceAll(text, {{"\\", "\\\\"}, {"\"", "\\\""}, {"\n", "\\n"}}), "\"");
}

}  // namespace

double Prediction::Seconds(const LinkProfile& link) const {
  const auto on_the_wire = [&](int64_t count) {
    return link.is_loopback()
               ? 0
               : 8 * static_cast<double>(count) / static_cast<double>(link.bits_per_second);
  };
  const double computing = static_cast<double>(multiply_adds) / kMultiplyAddsPerSecond +
                           static_cast<double>(bytes) / kBytesHandledPerSecond +
                           static_cast<double>(traffic.work) / kWorkPerSecond;
  const double round = 1e-6 * static_cast<double>(link.delay_microseconds) + kOverheadOfARound;
  // Frames travel while the next are computed, and the dealer's while the evaluators wait.
  return std::max(
      static_cast<double>(rounds) * round + std::max(computing, on_the_wire(traffic.swapped_bytes)),
      on_the_wire(std::max(traffic.dealt_bytes + traffic.published_bytes, traffic.mirrored_bytes)));
}

absl::StatusOr<Inspection> Inspect(const Model& model, const std::map<std::string, Shape>& shapes) {
  Inspection result;
  const proto::Signature& signature = model.graph.signature();
  ASSIGN_OR_RETURN(const std::vector<Shape> supplied,
                   SuppliedShapes(signature, shapes, result.shapes_assumed));
  ASSIGN_OR_RETURN(const ProgramPtr program, ProgramFor(model, supplied));
  const Plan& plan = program->plan;
  result.inputs = Describe(program->inputs);
  if (model.graph.has_decoder()) {
    const proto::Input& input = signature.inputs(0);
    result.inputs = {{input.name(), static_cast<DataType>(input.tensor().type()), supplied[0],
                      FromProto(input.encoding())}};
  }
  result.outputs = Describe(program->outputs);
  result.total = {plan.cost.bytes, plan.cost.rounds, plan.peak_share_bytes, plan.multiply_adds,
                  plan.traffic};
  for (size_t i = 0; i < program->origins.size(); ++i) {
    result.nodes.push_back(
        {program->origins[i].name,
         program->origins[i].op,
         {plan.origin_costs[i].bytes, plan.origin_costs[i].rounds, plan.origin_peak_bytes[i]}});
  }
  for (const Step& step : program->steps) {
    Prediction& cost = result.nodes[step.origin].cost;
    cost.multiply_adds += MultiplyAdds(*program, step);
    if (const std::optional<mpc::ProtocolCost> sent = CostOf(*program, step))
      cost.traffic.AddTraffic(*sent);
  }
  result.parameters = ParameterCount(model.graph);
  result.overflow_fails = !program->flag ? "nothing" : program->flag->rows ? "row" : "job";
  result.rows_obstacle = std::string(ProveRowsIndependent(model.graph).message());
  return result;
}

std::string ToDot(const Model& model) {
  const proto::Graph& graph = model.graph;
  std::string dot = "digraph model {\n  node [shape=box, style=rounded];\n";
  absl::flat_hash_map<std::string, int> producers;
  int vertices = 0;
  const auto add = [&](const std::string& label, const char* style) {
    absl::StrAppend(&dot, "  v", vertices, " [label=", Quoted(label), style, "];\n");
    return vertices++;
  };
  const auto connect = [&](const std::string& tensor, int to) {
    const auto from = producers.find(tensor);
    if (from != producers.end()) absl::StrAppend(&dot, "  v", from->second, " -> v", to, ";\n");
  };
  for (const proto::Input& input : graph.signature().inputs()) {
    producers[input.name()] =
        add(input.name() + "\n" + TypeText(input.tensor()), ", shape=ellipse");
  }
  for (int i = 0; i < graph.weights_size() - graph.ends_with_norms(); ++i) {
    const proto::Weight& weight = graph.weights(i);
    producers[weight.name()] =
        add(weight.name() + "\nsecret " + ShapeText({weight.dims().begin(), weight.dims().end()}),
            ", style=filled");
  }
  for (const proto::Constant& constant : graph.constants()) {
    producers[constant.name()] = add(
        constant.name() + "\npublic " + ShapeText({constant.dims().begin(), constant.dims().end()}),
        ", style=dashed");
  }
  for (const proto::Node& node : graph.nodes()) {
    const int vertex = add(node.op() + "\n" + node.name(), "");
    for (const std::string& input : node.inputs()) connect(input, vertex);
    for (const std::string& output : node.outputs()) {
      if (!output.empty()) producers[output] = vertex;
    }
  }
  for (const proto::Output& output : graph.signature().outputs())
    connect(output.source(), add(output.name(), ", shape=ellipse"));
  return dot + "}\n";
}

}  // namespace tercet::graph
