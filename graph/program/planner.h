// Decides when each step runs and each share is freed, from public data alone.
#pragma once

#include "graph/program/program.h"

namespace tercet::graph {

enum class Order {
  // Every exchange starts as soon as its inputs exist, so that independent ones share rounds.
  kFewestRounds,
  // The program's nodes run one after another, so that less is held at once.
  kLeastMemory,
};

// Empty for a step that sends nothing.
std::optional<mpc::ProtocolCost> CostOf(const Program& program, const Step& step);

int64_t MultiplyAdds(const Program& program, const Step& step);

// Drops the steps that no output needs.
void RemoveDeadSteps(Program& program);

// Linear in steps, edges and rounds.
Plan MakePlan(const Program& program, Order order);

}  // namespace tercet::graph
