#include "graph/program/planner.h"

#include <algorithm>
#include <limits>

namespace tercet::graph {
namespace {

using Costs = std::vector<std::optional<mpc::ProtocolCost>>;

// A gate sends, but nobody waits for it, so it is planned as a local step is.
bool TakesRounds(const std::optional<mpc::ProtocolCost>& cost) { return cost && cost->rounds > 0; }

// The number of rounds that pass before each step runs.
std::vector<int64_t> StartTimes(const Program& program, const Costs& costs, Order order) {
  std::vector<int64_t> start(program.steps.size()), ready(program.slots.size());
  int64_t earliest = 0, end = 0;
  for (size_t i = 0; i < start.size(); ++i) {
    const Step& step = program.steps[i];
    if (order == Order::kLeastMemory && i > 0 && step.phase != program.steps[i - 1].phase) {
      earliest = end;
    }
    start[i] = earliest;
    for (const SlotId input : step.inputs) start[i] = std::max(start[i], ready[input]);
    ready[step.output] = start[i] + (costs[i] ? costs[i]->rounds : 0);
    end = std::max(end, ready[step.output]);
  }

  // A local step that only adds to the memory held waits until its result is needed, and so does an
  // exchange on weights alone.
  std::vector<bool> from_inputs(program.slots.size());
  for (const Port& input : program.inputs) from_inputs[input.slot] = true;
  std::vector<bool> waits(start.size());
  for (size_t i = 0; i < start.size(); ++i) {
    const Step& step = program.steps[i];
    int64_t read = 0;
    for (const SlotId input : step.inputs)
      read += from_inputs[input] ? program.slots[input].bytes() : 0;
    from_inputs[step.output] = read > 0;
    waits[i] = TakesRounds(costs[i]) ? read == 0 : program.slots[step.output].bytes() > read;
  }
  std::vector<int64_t> needed(program.slots.size(), end);
  for (size_t i = start.size(); i-- > 0;) {
    if (waits[i]) start[i] = needed[program.steps[i].output] - (costs[i] ? costs[i]->rounds : 0);
    for (const SlotId input : program.steps[i].inputs)
      needed[input] = std::min(needed[input], start[i]);
  }
  return start;
}

// Writes the actions, and follows the memory and traffic that they imply.
class Recorder {
 public:
  Recorder(const Program& program, const Costs& costs)
      : program_(program), costs_(costs), uses_left_(program.slots.size()) {
    for (const Step& step : program.steps) {
      for (const SlotId input : step.inputs) ++uses_left_[input];
    }
    // Weights and outputs keep one use, so they are never freed.
    for (const Port& weight : program.weights) ++uses_left_[weight.slot];
    for (const SlotId result : program.Results()) ++uses_left_[result];
    plan_.origin_costs.resize(program.origins.size());
    plan_.origin_peak_bytes.resize(program.origins.size());
    for (const Port& input : program.inputs) held_ += program.slots[input.slot].bytes();
    plan_.peak_share_bytes = held_;
    for (const Port& input : program.inputs) FreeIfUnused(input.slot);
  }

  bool idle() const { return in_flight_.empty(); }
  Plan TakePlan() { return std::move(plan_); }

  void Run(int32_t index) {
    const Step& step = program_.steps[index];
    const std::optional<mpc::ProtocolCost>& cost = costs_[index];
    plan_.actions.push_back({Action::kRun, index});
    held_ += program_.slots[step.output].bytes() + (cost ? cost->scratch_bytes : 0);
    latest_step_ = std::max(latest_step_, index);
    if (held_ > plan_.peak_share_bytes) {
      plan_.peak_share_bytes = held_;
      plan_.peak_step = latest_step_;
    }
    plan_.origin_peak_bytes[step.origin] = std::max(plan_.origin_peak_bytes[step.origin], held_);
    plan_.multiply_adds += MultiplyAdds(program_, step);
    if (cost) Count(step, *cost);
    if (!TakesRounds(cost)) return ReleaseInputs(step);
    in_flight_.push_back({index, cost->rounds});
  }

  void Round() {
    if (idle()) return;
    plan_.actions.push_back({Action::kRound, 0});
    ++plan_.cost.rounds;
    ++plan_.origin_costs[program_.steps[in_flight_.front().step].origin].rounds;
    for (InFlight& flight : in_flight_) {
      if (--flight.rounds_left > 0) continue;
      held_ -= costs_[flight.step]->scratch_bytes;
      ReleaseInputs(program_.steps[flight.step]);
    }
    std::erase_if(in_flight_, [](const InFlight& flight) { return flight.rounds_left == 0; });
  }

 private:
  struct InFlight {
    int32_t step;
    int rounds_left;
  };

  void Count(const Step& step, const mpc::ProtocolCost& cost) {
    plan_.cost.bytes += cost.bytes();
    plan_.origin_costs[step.origin].bytes += cost.bytes();
    plan_.traffic.AddTraffic(cost);
  }

  void ReleaseInputs(const Step& step) {
    for (const SlotId input : step.inputs) {
      --uses_left_[input];
      FreeIfUnused(input);
    }
  }

  void FreeIfUnused(SlotId slot) {
    if (uses_left_[slot] > 0) return;
    plan_.actions.push_back({Action::kFree, slot});
    held_ -= program_.slots[slot].bytes();
  }

  const Program& program_;
  const Costs& costs_;
  std::vector<int32_t> uses_left_;  // One for each edge, so that x * x counts twice.
  std::vector<InFlight> in_flight_;
  int64_t held_ = 0;
  int32_t latest_step_ = 0;
  Plan plan_;
};

}  // namespace

std::optional<mpc::ProtocolCost> CostOf(const Program& program, const Step& step) {
  return std::visit(
      [&]<typename T>(const T& operation) -> std::optional<mpc::ProtocolCost> {
        if constexpr (Sending<T>) return operation.Cost(program.slots[step.inputs[0]].size);
        return std::nullopt;
      },
      step.operation);
}

int64_t MultiplyAdds(const Program& program, const Step& step) {
  const auto* product = std::get_if<step::Product>(&step.operation);
  return product == nullptr ? 0
                            : program.runs() * program.slots[step.output].size * product->depth();
}

void RemoveDeadSteps(Program& program) {
  std::vector<bool> needed(program.slots.size());
  for (const SlotId result : program.Results()) needed[result] = true;
  for (auto step = program.steps.rbegin(); step != program.steps.rend(); ++step) {
    if (!needed[step->output]) continue;
    for (const SlotId input : step->inputs) needed[input] = true;
  }
  std::erase_if(program.steps, [&](const Step& step) { return !needed[step.output]; });
}

Plan MakePlan(const Program& program, Order order) {
  Costs costs;
  costs.reserve(program.steps.size());
  for (const Step& step : program.steps) costs.push_back(CostOf(program, step));

  const std::vector<int64_t> start = StartTimes(program, costs, order);
  std::vector<std::vector<int32_t>> steps_at;
  for (size_t i = 0; i < start.size(); ++i) {
    steps_at.resize(std::max<size_t>(steps_at.size(), start[i] + 1));
    steps_at[start[i]].push_back(static_cast<int32_t>(i));
  }
  Recorder recorder(program, costs);
  for (std::vector<int32_t>& steps : steps_at) {
    // Local steps first: they free memory before the exchanges take theirs.
    std::stable_partition(steps.begin(), steps.end(),
                          [&](int32_t i) { return !TakesRounds(costs[i]); });
    for (const int32_t step : steps) recorder.Run(step);
    recorder.Round();
  }
  while (!recorder.idle()) recorder.Round();
  return recorder.TakePlan();
}

}  // namespace tercet::graph
