// What `run` and `infer` share: batch after batch through the parties, as one result.
#pragma once

#include <functional>

#include "client/cli/inputs.h"
#include "client/cli/terminal.h"

namespace tercet::cli {

// Sets the deadline, Ctrl-C and, if there is a bar, progress.
void ConfigureCall(const Options& options, ProgressBar* bar, CallOptions& call);

using InferBatch =
    std::function<absl::StatusOr<InferResult>(const NamedTensors&, const InferOptions&)>;

// Outputs are joined along axis 0 and reports summed.
absl::StatusOr<InferResult> InferBatches(const Options& options, Batches& batches,
                                         const InferBatch& infer);

// The result of the run that took the median time.
absl::StatusOr<InferResult> InferRepeatedly(const Client& client, const std::string& model,
                                            const NamedTensors& inputs, const InferOptions& options,
                                            int repeat);

}  // namespace tercet::cli
