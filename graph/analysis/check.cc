#include "graph/analysis/check.h"

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_format.h"
#include "graph/analysis/reference.h"
#include "graph/compiler/build_program.h"
#include "graph/compiler/evaluate.h"
#include "graph/program/fit_to_quartet.h"
#include "graph/program/planner.h"
#include "graph/runtime/simulator.h"
#include "mpc/base/status_macros.h"

namespace tercet::graph {
namespace {

// Errors are judged against outputs of at least this size, so that near-zero ones can pass.
constexpr double kSmallestSize = 0.05;
// A node's error is measured on this many elements, so that no node's output has to be kept.
constexpr int64_t kSamples = 4096;

// A job is rounded in only as many ways as compute this many values in all: about a second's work.
constexpr int64_t kValuesToSimulate = int64_t{1} << 27;
constexpr int64_t kMultiplyAddsPerValue = 32;
constexpr int64_t kValuesPerStep = 128;

// Steps by a large prime, so that every axis is covered.
int64_t SamplePosition(int64_t sample, int64_t size) {
  return size <= kSamples ? sample : sample * 2654435761 % size;
}

struct NodeTrace {
  std::optional<Value> secret_output;  // Unset for a node that folds away.
  std::vector<double> expected;
  double size = 0;
  bool has_nan = false;
  NodeCheck check;
};

void RecordReference(NodeTrace& trace, Format format, const Value& output, double magnitude) {
  const std::span<const double> values = output.tensor().values();
  trace.check.magnitude = magnitude;
  // Strings' hashes are wider than other integers, and are only moved and compared.
  trace.check.limit = IsFloat(output.type()) ? format.limit
                                             : std::max(InputEncoding(output.type(), {}).limit(),
                                                        trace.secret_output->secret()->bound);
  // A boolean or an index may come from floats of any size within their own format.
  if (!IsFloat(output.type())) trace.check.magnitude = Builder().Bound(output);
  trace.check.overflows =
      trace.check.magnitude > trace.check.limit && !trace.secret_output->is_ordered_float();
  for (const double value : values) {
    // In a branch that is not chosen these do no harm. Elsewhere the outputs will show them.
    if (!std::isfinite(value)) {
      trace.has_nan |= trace.secret_output->mask() == nullptr;
      continue;
    }
    trace.check.overflows |= !IsFloat(output.type()) && value < RangeOf(output.type()).min;
    if (value <= kMaskFill && trace.secret_output->mask() != nullptr) continue;
    trace.size = std::max(trace.size, std::abs(value));
    // Only a mask stands for what is far below the format.
    if (value <= kMaskFill && IsFloat(output.type()) && !trace.secret_output->is_ordered_float()) {
      trace.check.magnitude = std::max(trace.check.magnitude, -value);
      trace.check.overflows |= -value > trace.check.limit;
    }
  }
  for (int64_t i = 0; i < std::min(kSamples, output.size()); ++i) {
    trace.expected.push_back(values[SamplePosition(i, output.size())]);
  }
}

void RecordSimulation(NodeTrace& trace, std::span<const mpc::Word> words) {
  const Value& output = *trace.secret_output;
  double worst = 0;
  for (int64_t i = 0; i < std::ssize(trace.expected) && !output.is_ordered_float(); ++i) {
    const mpc::Word word = words[SamplePosition(i, std::ssize(words))];
    const int64_t units =
        output.secret()->bits == 1 ? static_cast<int64_t>(word & 1) : static_cast<int64_t>(word);
    const double got = std::ldexp(static_cast<double>(units), -output.secret()->scale);
    const double want = trace.expected[i];
    if (want > kMaskFill && std::isfinite(want)) worst = std::max(worst, std::abs(got - want));
  }
  trace.check.error = std::max(trace.check.error, worst / std::max(trace.size, kSmallestSize));
}

std::string OverflowText(const proto::Graph& graph, int node, const NodeCheck& check) {
  if (check.magnitude <= check.limit) {
    return absl::StrFormat("a value inside %s overflows its number format", NodeText(graph, node));
  }
  return absl::StrFormat("%s overflows: it reaches %g, and its format holds %.6g",
                         NodeText(graph, node), check.magnitude, check.limit);
}

std::string DifferenceText(const Tensor& got, const Tensor& expected, double tolerance) {
  if (IsFloat(expected.type())) {
    return absl::StrFormat("is off by %.2g of its size in fixed point, above the tolerance of %g",
                           RelativeError(got, expected), tolerance);
  }
  const auto [have, want] = std::ranges::mismatch(got.values(), expected.values());
  if (got.shape() != expected.shape()) return "has another shape in fixed point";
  return absl::StrFormat(
      "differs in fixed point in %.0f of its %d values, first with %.0f for %.0f at position %d",
      RelativeError(got, expected) * static_cast<double>(got.size()), got.size(), *have, *want,
      have - got.values().begin());
}

class Checker {
 public:
  Checker(const Model& model, const PlainJob& job, std::optional<double> tolerance)
      : model_(model), job_(job), tolerance_(tolerance), traces_(model.graph.nodes_size()) {}

  absl::StatusOr<CheckReport> Run(int most_roundings) && {
    const auto note = std::bind_front(&Checker::NoteSecret, this);
    JobShape shape = job_.shape;
    shape.link = model_.link;
    shape.parties = model_.parties;
    ASSIGN_OR_RETURN(program_, BuildProgram(model_.graph, shape, {.after_node = note}));
    if (shape.parties == mpc::kQuartet) RETURN_IF_ERROR(FitToQuartet(program_));
    ASSIGN_OR_RETURN(expected_,
                     RunReference(model_, job_, std::bind_front(&Checker::NoteReference, this)));
    int64_t values = 1;
    for (const auto& slot : program_.slots) values += slot.size;
    for (const Step& step : program_.steps) {
      values += kValuesPerStep + MultiplyAdds(program_, step) / kMultiplyAddsPerValue;
    }
    const int64_t roundings = std::clamp<int64_t>(kValuesToSimulate / values, 1, most_roundings);
    for (int64_t seed = 0; seed < roundings && !overflow_; ++seed) RETURN_IF_ERROR(Round(seed));
    JudgeNodes();
    for (size_t i = 0; i < expected_.size(); ++i) {
      if (program_.outputs[i].state_of.empty()) JudgeOutput(program_.outputs[i].name, expected_[i]);
    }
    return std::move(report_);
  }

 private:
  void NoteSecret(int node, std::span<const Value> outputs) {
    if (outputs.empty() || outputs[0].is_public()) return;
    traces_[node].secret_output = outputs[0];
    traces_[node].check = {model_.graph.nodes(node).name(), model_.graph.nodes(node).op()};
    nodes_by_slot_[outputs[0].secret()->slot].push_back(node);
  }

  void NoteReference(int node, std::span<const Value> outputs, double magnitude) {
    if (!traces_[node].secret_output) return;
    RecordReference(traces_[node], FormatOf(model_.graph, node), outputs[0], magnitude);
    if (IsFloat(outputs[0].type())) magnitude = traces_[node].check.magnitude;
    if (std::ranges::any_of(outputs, IsFloat, &Value::type)) {
      report_.largest_float = std::max(report_.largest_float, magnitude);
    }
  }

  // Keeps the worst result for each output.
  absl::Status Round(uint64_t seed) {
    const auto watch = [&](SlotId slot, std::span<const mpc::Word> words) {
      const auto found = nodes_by_slot_.find(slot);
      if (found == nodes_by_slot_.end()) return;
      for (const int node : found->second) RecordSimulation(traces_[node], words);
    };
    ASSIGN_OR_RETURN(const Simulation simulation,
                     Simulate(program_, model_.weights, job_.inputs, &AllCores(), watch, seed));
    overflow_ = simulation.overflow;
    report_.cause = simulation.cause;
    if (overflow_) report_.simulated.clear();
    for (size_t i = 0; i < expected_.size() && !overflow_; ++i) {
      if (!program_.outputs[i].state_of.empty()) continue;
      const Tensor& got = simulation.outputs[i];
      Tensor& worst = report_.simulated.try_emplace(program_.outputs[i].name, got).first->second;
      if (RelativeError(got, expected_[i]) > RelativeError(worst, expected_[i])) worst = got;
    }
    return absl::OkStatus();
  }

  void Refuse(const std::string& message, bool format_is_to_blame) {
    if (!report_.verdict.ok()) return;
    report_.verdict = absl::InvalidArgumentError(message);
    report_.format_is_to_blame = format_is_to_blame;
  }

  // False where the flag says no more than the reference does.
  bool RefuseByCause(const NodeCheck& check) {
    const Cause cause = report_.cause;
    if (cause == Cause::kRange || check.magnitude > check.limit) return false;
    Refuse(CauseText(cause, NodeText(model_.graph, *overflow_)),
           cause == Cause::kScreen || cause == Cause::kInfinite);
    return true;
  }

  void JudgeNodes() {
    for (int node = 0; node < std::ssize(traces_); ++node) {
      NodeTrace& trace = traces_[node];
      if (!trace.secret_output) continue;
      trace.check.overflows |= overflow_ == node;
      report_.nodes.push_back(trace.check);
      if (!trace.check.overflows || report_.overflow) continue;
      report_.overflow = node;
      if (overflow_ == node && RefuseByCause(trace.check)) continue;
      const bool integer =
          !IsFloat(trace.secret_output->type()) && trace.check.magnitude > trace.check.limit;
      Refuse(OverflowText(model_.graph, node, trace.check) +
                 (integer ? "; secret integers never wrap around, and hold 38 bits at most" : ""),
             !integer);
    }
    if (!overflow_ || report_.overflow) return;
    report_.overflow = overflow_;
    if (!RefuseByCause({})) Refuse(OverflowText(model_.graph, *overflow_, {}), true);
  }

  std::string FirstNode(const std::function<bool(const NodeTrace&)>& test) const {
    const auto found = std::ranges::find_if(traces_, test);
    return NodeText(model_.graph, static_cast<int>(found - traces_.begin()));
  }

  void JudgeOutput(const std::string& name, const Tensor& expected) {
    report_.expected[name] = expected;
    if (overflow_) return;
    const Tensor& got = report_.simulated[name];
    const bool is_float = IsFloat(expected.type());
    const double error = RelativeError(got, expected);
    const double allowed = tolerance_.value_or(is_float ? kDefaultTolerance : 0);
    double& worst = is_float ? report_.float_error : report_.label_error;
    worst = std::isnan(error) ? INFINITY : std::max(worst, error);
    if (std::isnan(error)) {
      Refuse(absl::StrFormat("output '%s' is NaN or infinite in floating point too, which fixed "
                             "point cannot express; it starts at %s",
                             name, FirstNode(&NodeTrace::has_nan)),
             false);
    } else if (error > allowed) {
      const double noticeable = is_float ? allowed : kDefaultTolerance;
      const auto is_off = [&](const NodeTrace& trace) { return trace.check.error > noticeable; };
      Refuse(absl::StrFormat("output '%s' %s; precision is lost at %s", name,
                             DifferenceText(got, expected, allowed), FirstNode(is_off)),
             true);
    }
  }

  const Model& model_;
  const PlainJob& job_;
  std::optional<double> tolerance_;
  std::vector<NodeTrace> traces_;
  absl::flat_hash_map<SlotId, std::vector<int>> nodes_by_slot_;
  Program program_;
  std::vector<Tensor> expected_;
  std::optional<int> overflow_;  // In a simulation.
  CheckReport report_;
};

}  // namespace

double RelativeError(const Tensor& got, const Tensor& expected) {
  if (got.shape() != expected.shape()) return INFINITY;
  double size = kSmallestSize, worst = 0, differing = 0;
  for (int64_t i = 0; i < got.size(); ++i) {
    const double want = expected.values()[i], difference = std::abs(got.values()[i] - want);
    if (!std::isfinite(difference)) return NAN;
    size = std::max(size, std::abs(want));
    worst = std::max(worst, difference);
    differing += difference > 0;
  }
  return IsFloat(expected.type())
             ? worst / size
             : differing / static_cast<double>(std::max<int64_t>(got.size(), 1));
}

absl::StatusOr<CheckReport> CheckJob(const Model& model, const PlainJob& job,
                                     std::optional<double> tolerance, int most_roundings) {
  return Checker(model, job, tolerance).Run(most_roundings);
}

absl::StatusOr<CheckReport> Check(const Model& model, std::span<const Tensor> inputs,
                                  std::span<const std::string> fetch,
                                  std::optional<double> tolerance) {
  if (model.graph.has_decoder()) return absl::InvalidArgumentError("`check` takes no --generate");
  ASSIGN_OR_RETURN(const PlainJob job, MakePlainJob(model.graph.signature(), inputs, fetch));
  return CheckJob(model, job, tolerance);
}

}  // namespace tercet::graph
