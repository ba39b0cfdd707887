// tercet._native. Its signatures are in tercet/_native.pyi; the Python beside that is the API.
#include <pybind11/stl.h>
#include <pybind11/stl/filesystem.h>

#include "absl/strings/str_cat.h"
#include "client/core/internals.h"
#include "client/files/raw.h"
#include "client/local/local_trio.h"
#include "client/local/setup.h"
#include "client/python/calls.h"
#include "client/python/generation.h"
#include "client/reports/check_inputs.h"
#include "client/reports/json.h"
#include "client/reports/libraries.h"
#include "graph/analysis/inspect.h"
#include "graph/import/import.h"
#include "graph/owner/prepare.h"
#include "graph/tensor/tensor.h"
#include "mpc/base/status_macros.h"
#include "tercet/client.h"

namespace tercet::python {
namespace {

namespace py = pybind11;
using py::literals::operator""_a;

using Path = std::filesystem::path;
using Names = std::vector<std::string>;
using Timeout = std::optional<double>;
using Text = absl::StatusOr<std::string>;

template <typename Options = CallOptions>
Options Limited(Timeout timeout, std::stop_token stop, Options options = {}) {
  if (timeout) options.timeout = std::chrono::duration<double>(*timeout);
  options.stop = std::move(stop);
  return options;
}

Tensor MakeTensor(const std::string& type_name, Shape shape, const py::bytes& data) {
  if (type_name == "string")
    return Unwrap(files::FromRaw(DataType::kString, std::move(shape), data));
  for (int number = 1; number <= static_cast<int>(DataType::kUint64); ++number) {
    const std::optional<DataType> type = graph::DataTypeOf(number);
    if (type && TypeName(*type) == type_name)
      return Unwrap(files::FromRaw(*type, std::move(shape), data));
  }
  return Unwrap<Tensor>(absl::InvalidArgumentError(type_name + " is not supported; use float64"));
}

std::optional<std::string> Problem(const absl::Status& status) {
  if (status.ok()) return std::nullopt;
  return absl::StrCat(status.message());
}

// They may quote names from a model's file, in any encoding.
py::list ToPython(const Names& sentences) {
  py::list list;
  for (const std::string& text : sentences) {
    list.append(py::bytes(text).attr("decode")("utf-8", "replace"));
  }
  return list;
}

py::tuple ToPython(const TensorInfo& info) {
  const auto type = info.type ? std::optional(TypeName(*info.type)) : std::nullopt;
  return py::make_tuple(info.name, type, info.shape, info.axis_names, ToPython(info.column_names));
}

py::list ToPython(const std::vector<TensorInfo>& tensors) {
  py::list list;
  for (const TensorInfo& info : tensors) list.append(ToPython(info));
  return list;
}

py::dict ToPython(const ModelInfo& model) {
  std::optional<std::pair<Names, Names>> policy;
  if (model.policy) policy.emplace(model.policy->allow, model.policy->labels);
  py::object generation = py::none();
  if (const auto& info = model.generation) {
    generation = py::make_tuple(info->vocabulary, info->context, info->end_tokens, info->sampling);
  }
  return py::dict("name"_a = model.name, "owner"_a = model.owner, "version"_a = model.version,
                  "parameters"_a = model.parameters, "inputs"_a = ToPython(model.inputs),
                  "outputs"_a = ToPython(model.outputs),
                  "rows_independent"_a = model.rows_independent, "has_state"_a = model.has_state,
                  "problem"_a = Problem(model.health), "policy"_a = policy,
                  "warnings"_a = ToPython(model.warnings), "generation"_a = generation);
}

py::list ToPython(const GroupStatus& trio) {
  py::list list;
  for (const PartyStatus& party : trio) {
    list.append(py::dict("address"_a = party.address, "ready"_a = party.ready.ok(),
                         "problem"_a = Problem(party.ready), "version"_a = party.version,
                         "models"_a = party.models, "running_jobs"_a = party.running_jobs,
                         "waiting_jobs"_a = party.waiting_jobs,
                         "damage"_a = py::tuple(ToPython(party.damage))));
  }
  return list;
}

template <typename T>
py::list ListOf(const std::vector<T>& items) {
  py::list list;
  for (const T& item : items) list.append(ToPython(item));
  return list;
}

py::dict Deploy(const Client& client, const std::string& name, const Path& path,
                const ModelOptions& options, bool replace, const Names& allow, bool allow_all,
                Timeout timeout) {
  const DeployOptions deploy{.replace = replace, .allow = allow, .allow_all = allow_all};
  return ToPython(Interruptibly([=](std::stop_token stop) {
    return client.Deploy(name, path, options, Limited(timeout, stop, deploy));
  }));
}

void Undeploy(const Client& client, const std::string& name, Timeout timeout) {
  Interruptibly(
      [=](std::stop_token stop) { return client.Undeploy(name, Limited(timeout, stop)); });
}

py::dict Describe(const Client& client, const std::string& name, Timeout timeout) {
  return ToPython(Interruptibly(
      [=](std::stop_token stop) { return client.Describe(name, Limited(timeout, stop)); }));
}

py::list Models(const Client& client, Timeout timeout) {
  return ListOf(
      Interruptibly([=](std::stop_token stop) { return client.Models(Limited(timeout, stop)); }));
}

py::list Status(const Client& client, Timeout timeout) {
  return ListOf(
      Interruptibly([=](std::stop_token stop) -> absl::StatusOr<std::vector<GroupStatus>> {
        return client.StatusOfGroups(Limited(timeout, stop));
      }));
}

void EndSession(const Client& client, const std::string& name, const std::string& session,
                Timeout timeout) {
  Interruptibly([=](std::stop_token stop) {
    return client.EndSession(name, session, Limited(timeout, stop));
  });
}

py::dict Infer(const Client& client, const std::string& name, const NamedTensors& inputs,
               const InferOptions& job, Timeout timeout) {
  const InferResult result = Interruptibly([=](std::stop_token stop) {
    return client.Infer(name, inputs, Limited(timeout, stop, job));
  });
  py::list overflows, deliveries;
  for (const auto& [row, message] : result.overflows)
    overflows.append(py::make_tuple(row, message));
  for (const auto& [to, output] : result.deliveries) {
    deliveries.append(py::make_tuple(to, ToPython(output)));
  }
  const Report& r = result.report;
  return py::dict(
      "outputs"_a = result.outputs,
      "report"_a = py::make_tuple(r.seconds, r.bytes, r.client_bytes, r.rounds, r.peak_share_bytes),
      "overflows"_a = overflows, "version"_a = result.version, "deliveries"_a = deliveries,
      "overflow_bits"_a = result.overflow_bits, "warnings"_a = ToPython(result.warnings));
}

absl::StatusOr<graph::Model> Prepared(const Path& path, const ModelOptions& options,
                                      const std::string& link, int parties) {
  RETURN_IF_ERROR(client::CheckParties(parties));
  ASSIGN_OR_RETURN(const graph::LinkProfile profile, graph::ParseLinkProfile(link));
  ASSIGN_OR_RETURN(graph::Model model, graph::PrepareModel(path, options));
  model.link = profile;
  model.parties = parties;
  return model;
}

std::string Check(const Path& path, const ModelOptions& options, const NamedTensors& inputs,
                  std::optional<double> tolerance, const std::string& link, int parties) {
  return Interruptibly([=](const std::stop_token&) -> Text {
    ASSIGN_OR_RETURN(const graph::Model model, Prepared(path, options, link, parties));
    ASSIGN_OR_RETURN(const auto report, reports::CheckInputs(model, inputs, {}, tolerance));
    return reports::ToJson(report);
  });
}

std::string Inspect(const Path& path, const ModelOptions& options,
                    const std::map<std::string, Shape>& shapes, const std::string& link,
                    int parties) {
  return Interruptibly([=](const std::stop_token&) -> Text {
    ASSIGN_OR_RETURN(const graph::Model model, Prepared(path, options, link, parties));
    ASSIGN_OR_RETURN(const auto inspection, graph::Inspect(model, shapes));
    return reports::ToJson(model, inspection);
  });
}

py::list InputsOf(const Path& path, ModelOptions options) {
  options.calibration.resize(1);  // So that weights need not fit the default format.
  return ToPython(Interruptibly([=](const std::stop_token&) -> absl::StatusOr<ModelInfo> {
                    ASSIGN_OR_RETURN(const graph::Model model, graph::ImportModel(path, options));
                    return InfoOf(model.graph.signature());
                  }).inputs);
}

struct LocalTrio {
  std::unique_ptr<client::LocalTrio> running;
};

LocalTrio StartTrio(const Path& party, int threads, const Names& clients, const std::string& link,
                    int parties) {
  absl::StatusOr<std::unique_ptr<client::LocalTrio>> trio;
  {
    const py::gil_scoped_release release;
    trio = client::LocalTrio::Start({party, threads, clients, link, parties});
  }
  return {Unwrap(std::move(trio))};
}

}  // namespace

PYBIND11_MODULE(_native, module) {
  reports::ConfigureLibraries();
  module.attr("version") = TERCET_VERSION;
  module.def("check", Check).def("inspect", Inspect).def("inputs_of", InputsOf);

  py::class_<Tensor>(module, "Tensor")
      .def(py::init(&MakeTensor))
      .def_property_readonly("type", [](const Tensor& tensor) { return TypeName(tensor.type()); })
      .def_property_readonly("shape", &Tensor::shape)
      .def("strings",
           [](const Tensor& t) { return ToPython(Names(t.strings().begin(), t.strings().end())); })
      .def("raw", [](const Tensor& tensor) { return py::bytes(files::ToRaw(tensor)); });

  py::class_<ModelOptions>(module, "ModelOptions")
      .def(py::init())
      .def_readwrite("calibration", &ModelOptions::calibration)
      .def_readwrite("column_names", &ModelOptions::column_names)
      .def_readwrite("scale", &ModelOptions::scale)
      .def_readwrite("width", &ModelOptions::width)
      .def_readwrite("from_tensors", &ModelOptions::from)
      .def_readwrite("to_tensors", &ModelOptions::to)
      .def_readwrite("reveal_label", &ModelOptions::reveal_label)
      .def_readwrite("state", &ModelOptions::state)
      .def_readwrite("explain", &ModelOptions::explain)
      .def_readwrite("wrt", &ModelOptions::wrt)
      .def_readwrite("memory_limit", &ModelOptions::memory_limit)
      .def_readwrite("exact_overflow", &ModelOptions::exact_overflow)
      .def_readwrite("generate", &ModelOptions::generate)
      .def_readwrite("sampling", &ModelOptions::sampling);

  py::class_<JointPart>(module, "JointPart")
      .def(py::init<std::string, std::string, int64_t, int64_t>());
  py::class_<JointTerms>(module, "JointTerms")
      .def(py::init<std::string, std::vector<JointPart>, std::map<std::string, Names>,
                    std::map<std::string, Shape>>());
  py::class_<InferOptions>(module, "InferOptions")
      .def(py::init())
      .def_readwrite("fetch", &InferOptions::fetch)
      .def_readwrite("session", &InferOptions::session)
      .def_readwrite("read_only", &InferOptions::read_only)
      .def_readwrite("joint", &InferOptions::joint)
      .def_readwrite("keep_good_rows", &InferOptions::keep_good_rows)
      .def_readwrite("version", &InferOptions::version);

  py::class_<Client>(module, "Client")
      .def(py::init([](const Path& config) { return Unwrap(Client::Connect(config)); }))
      .def_property_readonly("name", &Client::name)
      .def("deploy", Deploy)
      .def("undeploy", Undeploy)
      .def("describe", Describe)
      .def("models", Models)
      .def("status", Status)
      .def("end_session", EndSession)
      .def("infer", Infer);

  BindGeneration(module);

  py::class_<LocalTrio>(module, "LocalTrio")
      .def(py::init(&StartTrio))
      .def("config", [](const LocalTrio& trio,
                        const std::string& name) { return trio.running->config(name); })
      .def(
          "stop", [](LocalTrio& trio) { trio.running.reset(); },
          py::call_guard<py::gil_scoped_release>());
}

}  // namespace tercet::python
