#pragma once

#include "graph/program/program.h"
#include "tercet/model_options.h"
#include "tests/support/local_parties.h"

namespace tercet::testing {

// Measured, not predicted.
struct PrivateRun {
  NamedTensors outputs;
  // For each of the flag's rows, what failed first. If anything did, outputs are only in
  // `integers`.
  std::vector<std::optional<graph::Suspect>> failures;
  std::map<std::string, std::vector<int64_t>> integers;
  int64_t bytes = 0;
  int64_t rounds = 0;
  int64_t peak_share_bytes = 0;
};

// Shares the tensors, runs in-process parties, and reconstructs what they release.
absl::StatusOr<PrivateRun> RunProgram(const graph::Program& program,
                                      std::span<const Tensor> weights,
                                      std::span<const Tensor> inputs,
                                      Transcript* transcript = nullptr);

}  // namespace tercet::testing
