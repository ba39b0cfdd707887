#pragma once

#include "graph/program/program.h"

namespace tercet::graph {

// Turns a trio's program, not yet planned, into a quartet's of the same meaning.
//
// A quartet's two runs must remask the very same values, and a sum's words are right only in some
// low bits. So this follows those bits through the program, and fails if a step reads more, or has
// no protocol for a quartet.
absl::Status FitToQuartet(Program& program);

}  // namespace tercet::graph
