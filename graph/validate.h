#pragma once

#include "absl/status/status.h"
#include "proto/graph.pb.h"

namespace tercet::graph {

// Checks a graph from an untrusted owner: its version, limits, names, order, types, encodings,
// operators and attributes. Everything else in graph/ relies on this having passed.
absl::Status ValidateGraph(const proto::Graph& graph);

}  // namespace tercet::graph
