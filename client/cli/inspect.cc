#include "graph/analysis/inspect.h"

#include <iostream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "client/cli/commands.h"
#include "client/cli/inputs.h"
#include "client/cli/load_model.h"
#include "client/cli/terminal.h"
#include "client/core/internals.h"
#include "client/reports/json.h"
#include "graph/tensor/shape.h"
#include "mpc/base/status_macros.h"

namespace tercet::cli {
namespace {

constexpr int kShownValues = 8;

using Rows = std::vector<std::vector<std::string>>;

absl::StatusOr<std::map<std::string, Shape>> ParseShapes(const std::vector<std::string>& arguments,
                                                         const ModelInfo& model) {
  std::map<std::string, Shape> shapes;
  for (const std::string& argument : arguments) {
    ASSIGN_OR_RETURN(const auto named, SplitInputName(argument, model));
    Shape& shape = shapes[named.first->name] = {};
    if (named.second.empty()) continue;
    for (const auto size : absl::StrSplit(named.second, absl::ByAnyChar("xX,"))) {
      if (absl::SimpleAtoi(size, &shape.emplace_back())) continue;
      return absl::InvalidArgumentError("--shape takes NAME=1x3x224x224, not '" + argument + "'");
    }
  }
  return shapes;
}

void PrintTensors(const char* title, const std::vector<graph::Inspection::Tensor>& tensors) {
  Rows rows;
  for (const auto& tensor : tensors) {
    const graph::Encoding& format = tensor.encoding;
    rows.push_back(
        {tensor.name, std::string(TypeName(tensor.type)) + graph::ShapeText(tensor.shape),
         format.ordered_float ? "exact"
                              : absl::StrCat("scale ", format.scale, ", width ", format.width),
         tensor.state_of.empty() ? "" : "stays at the parties, for " + tensor.state_of});
  }
  Print(title);
  PrintTable(rows, "l");
}

void PrintRows(const graph::Inspection& inspection) {
  Print("Rows");
  PrintTable(
      {{inspection.rows_obstacle.empty() ? "independent, so batches may be split and merged"
                                         : "not proved independent: " + inspection.rows_obstacle},
       {inspection.overflow_fails == "nothing"
            ? "nothing can overflow"
            : "an overflow fails its " + inspection.overflow_fails}},
      "l");
}

void PrintPublic(const proto::Graph& graph) {
  std::map<std::string, int> operators;
  for (const proto::Node& node : graph.nodes()) ++operators[node.op()];
  Print("Operators\n  " + absl::StrJoin(operators, ", ", absl::PairFormatter(" x")));

  Rows rows;
  for (const proto::Constant& constant : graph.constants()) {
    const auto& values = constant.values();
    const auto end = values.begin() + std::min(values.size(), kShownValues);
    rows.push_back({constant.name(),
                    graph::ShapeText({constant.dims().begin(), constant.dims().end()}),
                    absl::StrJoin(values.begin(), end, " ") + (end == values.end() ? "" : " ...")});
  }
  Print("Constants that the parties see (--json has them whole, and the operators' attributes)");
  PrintTable(rows.empty() ? Rows{{"none"}} : rows, "l");
}

void PrintFitted(const graph::Model& model) {
  if (model.public_fitted.empty()) return;
  Rows rows;
  for (const std::string& text : model.public_fitted) rows.push_back({text});
  Print("What the parties see, and may have been fitted to data");
  PrintTable(rows, "l");
}

void PrintCosts(const graph::Inspection& inspection, const graph::Model& model) {
  const graph::LinkProfile& link = model.link;
  Rows rows = {{"node", "operator", "bytes", "rounds", "memory", "time"}};
  const auto add = [&](const std::string& name, const std::string& op,
                       const graph::Prediction& cost) {
    rows.push_back({name, op, BytesText(cost.bytes), absl::StrCat(cost.rounds),
                    BytesText(cost.peak_share_bytes), SecondsText(cost.Seconds(link))});
  };
  for (const auto& node : inspection.nodes) add(node.name, node.op, node.cost);
  add("total", "", inspection.total);
  Print(inspection.shapes_assumed ? "Cost, for the assumed shapes above (--shape gives others)"
                                  : "Cost");
  PrintTable(rows, "llr");
  Print(absl::StrCat("Times are estimates. The plan is for ",
                     model.parties == mpc::kQuartet ? "four parties and " : "", "the link ",
                     graph::LinkText(link), " (--link gives another)."));
}

}  // namespace

absl::Status Inspect(const Options& options) {
  ASSIGN_OR_RETURN(const graph::Model model, LoadModel(options));
  if (options.dot) {
    std::cout << graph::ToDot(model);
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const auto shapes, ParseShapes(options.shapes, InfoOf(model.graph.signature())));
  ASSIGN_OR_RETURN(const graph::Inspection inspection, graph::Inspect(model, shapes));
  if (options.json) {
    std::cout << reports::ToJson(model, inspection);
    return absl::OkStatus();
  }
  PrintTensors("Inputs", inspection.inputs);
  PrintTensors("Outputs", inspection.outputs);
  Print(absl::StrCat("Secret parameters\n  ", inspection.parameters));
  PrintRows(inspection);
  PrintPublic(model.graph);
  PrintFitted(model);
  PrintCosts(inspection, model);
  return absl::OkStatus();
}

}  // namespace tercet::cli
