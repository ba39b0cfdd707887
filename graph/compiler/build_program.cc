#include "graph/compiler/build_program.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "graph/compiler/evaluate.h"
#include "graph/model/model.h"
#include "graph/model/overflow_tests.h"
#include "graph/model/signature.h"
#include "graph/program/well_formed.h"
#include "mpc/base/status_macros.h"

namespace tercet::graph {
namespace {

const proto::Input* StateFedBy(const proto::Signature& signature, const std::string& output) {
  for (const proto::Input& input : signature.inputs()) {
    if (input.state_from() == output) return &input;
  }
  return nullptr;
}

// The length that axis 0 of all the inputs has, or else 1.
int64_t RowsOf(const JobShape& job) {
  const auto has_first_rows = [&](const Shape& shape) {
    return ElementCount(shape) > 0 && !shape.empty() && shape[0] == job.inputs[0][0];
  };
  return !job.inputs.empty() && std::ranges::all_of(job.inputs, has_first_rows) ? job.inputs[0][0]
                                                                                : 1;
}

class ProgramWriter {
 public:
  ProgramWriter(const proto::Graph& graph, const JobShape& job, const BuildOptions& options)
      : graph_(graph),
        job_(job),
        options_(options),
        circuit_(options.watchdog, job.link, job.parties) {
    for (const proto::Node& node : graph.nodes())
      program_.origins.push_back({node.name(), node.op()});
    builder_.set_most_scores(options.most_scores);
    if (program_.origins.empty()) program_.origins.push_back({"outputs", "Identity"});
  }

  absl::StatusOr<Program> Write() && {
    RETURN_IF_ERROR(job_.part ? WritePart(*job_.part) : WriteWhole());
    builder_.CountFaults();
    RETURN_IF_ERROR(builder_.status());
    std::vector<ScreenDemand> demands = promises_.Conclude();
    if (program_.flag) program_.flag->calibrated = calibrated_;
    if (options_.demands != nullptr) *options_.demands = std::move(demands);
    // The protocols index tables by their rings' sizes, and an owner's odd formats must not get
    // past.
    for (const Step& step : program_.steps) {
      if (IsWellFormed(program_, step)) continue;
      return absl::InvalidArgumentError(
          absl::StrCat(NodeText(graph_, step.origin), ": its values do not fit any number format"));
    }
    return std::move(program_);
  }

 private:
  absl::Status WriteWhole() {
    ASSIGN_OR_RETURN(wanted_, OutputsOf(graph_, job_));
    RETURN_IF_ERROR(BindInputs());
    RETURN_IF_ERROR(BindWeights());
    ASSIGN_OR_RETURN(const std::vector<Value> outputs,
                     options_.rows_at_once > 0 ? InPieces() : OnRows(0, RowsOf(job_), inputs_));
    for (size_t i = 0; i < outputs.size(); ++i) RETURN_IF_ERROR(Emit(outputs[i], wanted_.ports[i]));
    program_.outputs = std::move(wanted_.ports);
    return absl::OkStatus();
  }

  absl::Status WritePart(const Part& part) {
    promises_.SuitGeneration();
    NamedValues given;
    for (const Passed& tensor : part.given) {
      Port port{tensor.name, tensor.type, tensor.shape};
      given.emplace_back(tensor.name, builder_.BindPassed(tensor, port.slot));
      if (tensor.secret) program_.inputs.push_back(std::move(port));
      if (tensor.name == kLostStateName) builder_.Raise(given.back().second, Cause::kEarlierStep);
    }
    RETURN_IF_ERROR(BindWeights());
    builder_.CountFaults();
    const auto before = [this](int node) {
      builder_.set_format(FormatOf(graph_, node));
      circuit_.set_origin(node);
    };
    ASSIGN_OR_RETURN(const std::vector<Value> results,
                     LowerPart(graph_, builder_, given, weights_, part.kept, {before}));
    for (size_t i = 0; i < results.size(); ++i) {
      auto& [tensor, slot] = program_.kept.emplace_back();
      tensor = builder_.Pass(part.kept[i], results[i], slot);
    }
    if (part.released.width == 0) return absl::OkStatus();
    Port& output =
        program_.outputs.emplace_back(Port{.name = part.kept.back(), .encoding = part.released});
    RETURN_IF_ERROR(Emit(results.back(), output));
    program_.kept.back() = {Masked(output.name, output.type, output.shape, output.encoding),
                            output.slot};
    return absl::OkStatus();
  }

  absl::Status BindInputs() {
    bool has_state = false;
    for (const proto::Input& input : graph_.signature().inputs()) {
      const Shape& shape = job_.inputs[inputs_.size()];
      RETURN_IF_ERROR(CheckInputShape(input, shape));
      inputs_.push_back(builder_.BindInput(program_.inputs.emplace_back(
          Port{input.name(), static_cast<DataType>(input.tensor().type()), shape,
               FromProto(input.encoding())})));
      has_state |= !input.state_from().empty();
    }
    if (has_state && builder_.tests_overflow()) {
      const Port lost{std::string(kLostStateName), DataType::kBool, {1}, {.width = 1}};
      builder_.Raise(builder_.BindInput(program_.inputs.emplace_back(lost)), Cause::kEarlierStep);
    }
    return absl::OkStatus();
  }

  absl::Status BindWeights() {
    for (const proto::Weight& weight : graph_.weights()) {
      Port& port = program_.weights.emplace_back(
          Port{weight.name(), static_cast<DataType>(weight.type()),
               Shape(weight.dims().begin(), weight.dims().end()), FromProto(weight.encoding())});
      weights_.push_back(builder_.BindWeight(port, static_cast<int>(weights_.size())));
    }
    if (tests_ != OverflowTests::kExactOrScreens) return absl::OkStatus();
    if (weights_.empty() ||
        weights_.back().shape() != Shape{std::ssize(weights_) - 1, kNormsPerWeight}) {
      return absl::InvalidArgumentError("the model's last weight does not hold the others' norms");
    }
    if (const std::optional<Secret>& norms = weights_.back().secret()) {
      promises_.AllowScreens(*norms, ParameterCount(graph_), calibrated_);
    }
    return absl::OkStatus();
  }

  // The wanted tensors for `count` rows from `first`, which the inputs hold.
  absl::StatusOr<std::vector<Value>> OnRows(int64_t first, int64_t count,
                                            std::vector<Value> inputs) {
    std::vector<SlotId> slots;
    for (const Value& input : inputs) {
      if (!input.is_public()) slots.push_back(input.secret()->slot);
    }
    promises_.tally().BeginRows(first, count, slots);
    builder_.CountFaults();
    const NodeObserver charging{[this](int node) { circuit_.set_origin(node); },
                                options_.after_node};
    ASSIGN_OR_RETURN(std::vector<Value> outputs, Evaluate(graph_, builder_, std::move(inputs),
                                                          weights_, wanted_.sources, charging));
    for (const Value& output : outputs) {
      promises_.tally().NoteOutput(
          output.shape(), output.is_public() ? std::nullopt : std::optional(output.secret()->slot));
    }
    return outputs;
  }

  // Each wanted tensor for the whole batch, from one pass over each piece of it.
  absl::StatusOr<std::vector<Value>> InPieces() {
    std::vector<std::vector<Value>> pieces(wanted_.ports.size());
    const int64_t rows = RowsOf(job_);
    for (int64_t first = 0; first < rows; first += options_.rows_at_once) {
      const int64_t count = std::min(options_.rows_at_once, rows - first);
      std::vector<Value> piece;
      for (const Value& input : inputs_) piece.push_back(builder_.Slice(input, 0, first, count));
      RETURN_IF_ERROR(builder_.status());
      ASSIGN_OR_RETURN(const std::vector<Value> outputs, OnRows(first, count, std::move(piece)));
      for (size_t i = 0; i < outputs.size(); ++i)
        pieces[i].push_back(builder_.Widened(outputs[i], 1));
    }
    std::vector<Value> joined;
    for (const std::vector<Value>& parts : pieces) joined.push_back(builder_.Concat(parts, 0));
    return joined;
  }

  absl::Status Emit(const Value& output, Port& port) {
    builder_.Emit(output, port);
    absl::Status status = builder_.ok() ? CheckShape(port.shape) : builder_.status();
    if (status.ok() && !port.state_of.empty())
      status = CheckInputShape(*StateFedBy(graph_.signature(), port.name), port.shape);
    if (status.ok()) return status;
    return {status.code(), absl::StrCat("output '", port.name, "': ", status.message())};
  }

  const proto::Graph& graph_;
  const JobShape& job_;
  const BuildOptions& options_;
  const OverflowTests tests_ = OverflowTestsOf(graph_);
  const bool calibrated_ = std::ranges::any_of(graph_.nodes(), &proto::Node::has_format);
  Circuit circuit_;
  Program& program_ = circuit_.program();
  Promises promises_{circuit_, RowsOf(job_)};
  Builder builder_{circuit_, tests_ == OverflowTests::kNone ? nullptr : &promises_};
  WantedOutputs wanted_;
  std::vector<Value> inputs_, weights_;
};

}  // namespace

absl::StatusOr<WantedOutputs> OutputsOf(const proto::Graph& graph, const JobShape& job) {
  WantedOutputs wanted;
  std::vector<std::string> fetchable;
  for (const proto::Output& output : graph.signature().outputs()) {
    const proto::Input* state = StateFedBy(graph.signature(), output.name());
    if (state == nullptr) fetchable.push_back(output.name());
    const bool fetched =
        job.fetch.empty() || std::count(job.fetch.begin(), job.fetch.end(), output.name()) > 0;
    if (!(state == nullptr ? fetched : job.advance_state)) continue;
    Port& port = wanted.ports.emplace_back(Port{.name = output.name()});
    wanted.sources.push_back(output.source());
    if (state == nullptr) continue;
    port.state_of = state->name();
    port.encoding = FromProto(state->encoding());
  }
  for (const std::string& name : job.fetch) {
    if (std::count(fetchable.begin(), fetchable.end(), name) > 0) continue;
    return absl::InvalidArgumentError(
        absl::StrCat("'", name, "' is not an output that can be fetched; the model's are '",
                     absl::StrJoin(fetchable, "', '"), "'"));
  }
  return wanted;
}

absl::StatusOr<Program> BuildProgram(const proto::Graph& graph, const JobShape& job,
                                     const BuildOptions& options) {
  if (job.part) return ProgramWriter(graph, job, options).Write();
  if (graph.has_decoder()) {
    return absl::InvalidArgumentError(
        "the model generates tokens and gives no other output; use `generate`");
  }
  if (std::ssize(job.inputs) != graph.signature().inputs_size()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the model takes ", graph.signature().inputs_size(), " inputs, not ", job.inputs.size()));
  }
  return ProgramWriter(graph, job, options).Write();
}

}  // namespace tercet::graph
