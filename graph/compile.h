// From a validated graph to the program for one job.
#pragma once

#include <list>
#include <memory>
#include <mutex>

#include "graph/program/program.h"
#include "proto/graph.pb.h"

namespace tercet::graph {

struct JobShape {
  // In the signature's order, state included.
  std::vector<Shape> inputs;
  // The outputs to compute; empty for all. State outputs cannot be named.
  std::vector<std::string> fetch;
  // Whether to compute the outputs that feed state.
  bool advance_state = true;
  // Applies together with the graph's own limit; 0 sets none. All parties must use the same.
  int64_t memory_limit = 0;

  bool operator==(const JobShape&) const = default;
};

// InvalidArgument names the input or node that is refused. If no plan fits the memory limit, it
// names the least that would.
absl::StatusOr<std::shared_ptr<const Program>> Compile(const proto::Graph& graph,
                                                       const JobShape& job);

// The most recently used programs of one graph. Thread-safe.
class ProgramCache {
 public:
  // The graph must outlive the cache.
  explicit ProgramCache(const proto::Graph& graph) : graph_(graph) {}

  absl::StatusOr<std::shared_ptr<const Program>> Get(const JobShape& job);
  // Null where Get would compile.
  std::shared_ptr<const Program> Find(const JobShape& job);

 private:
  const proto::Graph& graph_;
  std::mutex mutex_;
  std::list<std::pair<JobShape, std::shared_ptr<const Program>>> recent_;  // Guarded by mutex_.
};

}  // namespace tercet::graph
