// Trades time for memory: drops values that wait across the peak, and computes them again later.
#pragma once

#include "graph/program/program.h"

namespace tercet::graph {

// One step down from a program that is planned in Order::kLeastMemory. Takes the drop that costs
// least for each byte it frees, counting no more than `wanted_bytes` of them. The repeated steps
// are new steps, so they draw fresh pads. False if nothing is left to drop.
bool RecomputeCheapest(Program& program, int64_t wanted_bytes);

}  // namespace tercet::graph
