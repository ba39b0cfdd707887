#include "client/reports/json.h"

#include <nlohmann/json.hpp>

#include "graph/analysis/check.h"
#include "graph/analysis/inspect.h"
#include "graph/tensor/tensor.h"

namespace tercet::reports {
namespace {

using Json = nlohmann::ordered_json;

// Names come from models and files, and need not be UTF-8.
std::string Dump(const Json& json, int indent = 2) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace) + "\n";
}

Json Element(const Tensor& tensor, int64_t index) {
  const DataType type = tensor.type();
  const double value = tensor.values()[index];
  if (type == DataType::kString) return tensor.strings()[index];
  if (type == DataType::kBool) return value != 0;
  // By way of text, so that a float32 shows no digits that it does not have.
  if (graph::IsFloat(type)) return std::strtod(NumberText(value, type).c_str(), nullptr);
  return graph::ToInt64(value);
}

// The elements from `next` on, which it advances.
Json Nested(const Tensor& tensor, size_t axis, int64_t& next) {
  if (axis == tensor.shape().size()) return Element(tensor, next++);
  Json list = Json::array();
  for (int64_t i = 0; i < tensor.shape()[axis]; ++i) list.push_back(Nested(tensor, axis + 1, next));
  return list;
}

template <typename Items, typename Convert>
Json Each(const Items& items, Convert convert) {
  Json list = Json::array();
  for (const auto& item : items) list.push_back(convert(item));
  return list;
}

Json Described(const graph::Inspection::Tensor& tensor) {
  Json json = {{"name", tensor.name},
               {"type", TypeName(tensor.type)},
               {"shape", tensor.shape},
               {"scale", tensor.encoding.scale},
               {"width", tensor.encoding.width}};
  if (!tensor.state_of.empty()) json["state_of"] = tensor.state_of;
  return json;
}

Json Predicted(const graph::Prediction& cost, const graph::LinkProfile& link) {
  return {{"bytes", cost.bytes},
          {"rounds", cost.rounds},
          {"peak_share_bytes", cost.peak_share_bytes},
          {"multiply_adds", cost.multiply_adds},
          {"swapped_bytes", 2 * cost.traffic.swapped_bytes},
          {"seconds", cost.Seconds(link)},
          {"lan_seconds", cost.Seconds(graph::kLan)},
          {"wan_seconds", cost.Seconds(graph::kWan)}};
}

Json PublicAttributes(const proto::Graph& graph) {
  Json list = Json::array();
  for (const proto::Node& node : graph.nodes()) {
    for (const proto::Attribute& attribute : node.attributes()) {
      Json values = Json::array();
      for (const int64_t value : attribute.ints()) values.push_back(value);
      for (const double value : attribute.floats()) values.push_back(value);
      for (const std::string& value : attribute.strings()) values.push_back(value);
      list.push_back({{"node", node.name()}, {"name", attribute.name()}, {"values", values}});
    }
  }
  return list;
}

}  // namespace

std::string ToJson(const Report& report) {
  const auto node = [](const NodeReport& n) -> Json {
    return {{"name", n.name},
            {"operator", n.op},
            {"seconds", n.seconds},
            {"bytes", n.bytes},
            {"rounds", n.rounds}};
  };
  return Dump({{"seconds", report.seconds},
               {"bytes", report.bytes},
               {"client_bytes", report.client_bytes},
               {"rounds", report.rounds},
               {"peak_share_bytes", report.peak_share_bytes},
               {"nodes", Each(report.nodes, node)}});
}

std::string ToJson(const Outputs& outputs, const Classes& classes) {
  Json json = Json::object();
  for (const auto& [name, tensor] : outputs) {
    int64_t next = 0;
    Json& output = json[name] = {{"type", TypeName(tensor.type())},
                                 {"shape", tensor.shape()},
                                 {"values", Nested(tensor, 0, next)}};
    if (classes.AreIndices(tensor)) {
      output["labels"] =
          Each(tensor.values(), [&](double v) { return classes.Name(graph::ToInt64(v)); });
    }
    if (classes.top() > 0 && classes.AreScores(tensor)) {
      output["top"] = Each(classes.Best(tensor), [](const auto& row) {
        return Each(row, [](auto& best) -> Json {
          return {{"class", best.first}, {"score", best.second}};
        });
      });
    }
  }
  return Dump(json, /*indent=*/-1);
}

std::string ToJson(const graph::CheckReport& report) {
  const auto node = [](const graph::NodeCheck& n) -> Json {
    return {{"name", n.name},   {"operator", n.op}, {"magnitude", n.magnitude},
            {"limit", n.limit}, {"error", n.error}, {"overflows", n.overflows}};
  };
  const bool ok = report.verdict.ok();
  const std::string problem(report.verdict.message());
  return Dump(
      {{"ok", ok}, {"problem", ok ? Json() : Json(problem)}, {"nodes", Each(report.nodes, node)}});
}

std::string ToJson(const graph::Model& model, const graph::Inspection& inspection) {
  Json json = Predicted(inspection.total, model.link);
  json["link"] = graph::LinkText(model.link);
  json["parties"] = model.parties;
  json["parameters"] = inspection.parameters;
  json["shapes_assumed"] = inspection.shapes_assumed;
  json["rows_independent"] = inspection.rows_obstacle.empty();
  json["rows_obstacle"] =
      inspection.rows_obstacle.empty() ? Json() : Json(inspection.rows_obstacle);
  json["overflow_fails"] = inspection.overflow_fails;
  json["inputs"] = Each(inspection.inputs, Described);
  json["outputs"] = Each(inspection.outputs, Described);
  json["nodes"] = Each(inspection.nodes, [&](const graph::Inspection::Node& node) {
    Json entry = {{"name", node.name}, {"operator", node.op}};
    entry.update(Predicted(node.cost, model.link));
    return entry;
  });
  json["public_constants"] =
      Each(model.graph.constants(), [](const proto::Constant& constant) -> Json {
        // JSON has no infinity, which is how many models fill a mask.
        const auto number = [](double v) {
          return std::isfinite(v) ? Json(v) : Json(std::to_string(v));
        };
        return {{"name", constant.name()},
                {"shape", Shape(constant.dims().begin(), constant.dims().end())},
                {"values", Each(constant.values(), number)}};
      });
  json["public_fitted"] = model.public_fitted;
  json["public_attributes"] = PublicAttributes(model.graph);
  return Dump(json);
}

}  // namespace tercet::reports
