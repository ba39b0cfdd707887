#pragma once

#include "graph/program/program.h"

namespace tercet::graph {

// The value for Program::digest.
absl::StatusOr<std::string> Digest(const Program& program);

}  // namespace tercet::graph
