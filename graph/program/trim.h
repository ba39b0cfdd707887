#pragma once

#include "graph/program/program.h"

namespace tercet::graph {

// Gates and a quartet's shifts are written as wide as they can be, before it is known how much of
// their results is read. This narrows them to that.
void TrimToBitsRead(Program& program);

}  // namespace tercet::graph
