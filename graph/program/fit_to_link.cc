#include "graph/program/fit_to_link.h"

#include <algorithm>

#include "graph/program/planner.h"
#include "graph/program/prices.h"
#include "graph/program/trim.h"
#include "mpc/base/overloaded.h"

namespace tercet::graph {
namespace {

int RoundsOf(const Program& program, const Step& step) {
  return CostOf(program, step).value_or(mpc::ProtocolCost{.rounds = 0}).rounds;
}

template <typename Visit>
void IfSign(const Program& program, Step& step, const Visit& visit) {
  const int64_t size = program.slots[step.output].size;
  if (auto* sign = std::get_if<mpc::IsNegative>(&step.operation)) visit(*sign, size);
  if (auto* sign = std::get_if<mpc::Rectify>(&step.operation)) visit(*sign, size);
}

int64_t LastInput(const Step& step, const std::vector<int64_t>& ready) {
  int64_t last = 0;
  for (const SlotId input : step.inputs) last = std::max(last, ready[input]);
  return last;
}

// Each sign is first priced as if the job waited for it. Those that it does not wait for, as most
// overflow tests, then take the cheapest form that is still in time.
void ChooseJoins(Program& program, const Prices& prices) {
  std::vector<int64_t> ready(program.slots.size());
  int64_t end = 0;
  for (Step& step : program.steps) {
    IfSign(program, step, [&](auto& sign, int64_t size) { sign = prices.Quickest(sign, size); });
    ready[step.output] = LastInput(step, ready) + RoundsOf(program, step);
    end = std::max(end, ready[step.output]);
  }
  std::vector<int64_t> due(program.slots.size(), end);
  for (auto step = program.steps.rbegin(); step != program.steps.rend(); ++step) {
    const int64_t start = due[step->output] - RoundsOf(program, *step);
    for (const SlotId input : step->inputs) due[input] = std::min(due[input], start);
  }
  for (Step& step : program.steps) {
    const int64_t start = LastInput(step, ready);
    IfSign(program, step, [&](auto& sign, int64_t size) {
      auto other = sign;
      for (const mpc::Joins joins : mpc::kEveryJoins) {
        other.joins = joins;
        const mpc::ProtocolCost cost = other.Cost(size);
        if (start + cost.rounds <= due[step.output] && cost.bytes() < sign.Cost(size).bytes())
          sign = other;
      }
    });
    ready[step.output] = start + RoundsOf(program, step);
  }
}

// The dealer has nothing to deal of a sum in which its word is 0.
void SkipEmptyDeals(Program& program) {
  std::vector<bool> of_evaluators(program.slots.size());
  for (Step& step : program.steps) {
    const auto all_inputs = [&] {
      return std::ranges::all_of(step.inputs, [&](SlotId slot) { return !!of_evaluators[slot]; });
    };
    if (auto* rescale = std::get_if<mpc::Rescale>(&step.operation)) {
      rescale->of_evaluators =
          rescale->shift == 0 && rescale->wide_bits <= rescale->bits && all_inputs();
    }
    if (program.slots[step.output].form != mpc::Form::kSum) continue;
    of_evaluators[step.output] = std::visit(
        Overloaded{[](const mpc::Multiply&) { return true; }, [](const mpc::Tree&) { return true; },
                   [](const mpc::TreeOfSquares&) { return true; },
                   [&](const step::Convert&) {
                     return program.slots[step.inputs[0]].form == mpc::Form::kMasked;
                   },
                   [&]<typename T>(const T&) { return step::Linear<T> && all_inputs(); }},
        step.operation);
  }
}

}  // namespace

void FitToLink(Program& program, const LinkProfile& link) {
  if (link.is_loopback()) return;
  TrimToBitsRead(program);
  SkipEmptyDeals(program);
  ChooseJoins(program, Prices(link));
}

}  // namespace tercet::graph
