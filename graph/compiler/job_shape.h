#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "graph/program/link_profile.h"
#include "graph/program/passed.h"
#include "graph/tensor/encoding.h"
#include "tercet/tensor.h"

namespace tercet::graph {

// The ways of lowering a graph that this release knows, numbered as the peer protocol is. A release
// that changes any program raises the newest, and keeps its predecessor's as the oldest, so that
// parties can upgrade one at a time.
inline constexpr uint32_t kOldestRevision = 3;
inline constexpr uint32_t kNewestRevision = 3;

// What lies between some tensors of a graph and others.
struct Part {
  // Its secrets are the program's inputs. One named kLostStateName raises the flag.
  std::vector<Passed> given;
  // Become Program::kept.
  std::vector<std::string> kept;
  // Unless its width is 0, the last of those is also the program's output, in this encoding.
  Encoding released;

  bool operator==(const Part&) const = default;
};

// All that a program depends on besides its graph. It is public to the parties.
struct JobShape {
  // In the signature's order, state included.
  std::vector<Shape> inputs;
  // The outputs to compute; empty for all. State outputs cannot be named.
  std::vector<std::string> fetch;
  // Whether to compute the outputs that feed state.
  bool advance_state = true;
  // Applies together with the graph's own limit; 0 sets none. All parties must use the same.
  int64_t memory_limit = 0;
  // Chooses the protocols. All parties must use the same.
  LinkProfile link;
  // The newest that all parties know. Whatever changes a program must depend on it.
  uint32_t revision = kNewestRevision;
  // A quartet's programs have protocols of their own.
  int parties = mpc::kTrio;
  // If set, it stands in for `inputs`, `fetch` and `advance_state`.
  std::optional<Part> part;

  bool operator==(const JobShape&) const = default;
};

}  // namespace tercet::graph
