#pragma once

#include "client/cli/options.h"

namespace tercet::cli {

// On this machine alone.
absl::Status Run(const Options& options);
absl::Status Check(const Options& options);
absl::Status Inspect(const Options& options);
absl::Status Init(const Options& options);
absl::Status Keygen(const Options& options);

// With the parties of a config.
absl::Status Deploy(const Options& options);
absl::Status Infer(const Options& options);
absl::Status Status(const Options& options);
absl::Status Models(const Options& options);
absl::Status Undeploy(const Options& options);
absl::Status EndSession(const Options& options);
absl::Status Gateway(const Options& options);

}  // namespace tercet::cli
