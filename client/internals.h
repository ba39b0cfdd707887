// What the project's own programs need of the client beyond the public API.
#pragma once

#include "tercet/client.h"

namespace tercet {

namespace graph {
struct Model;
}

struct ClientInternals {
  // Client::Deploy, for a model that graph::PrepareModel has already made.
  static absl::StatusOr<ModelInfo> Deploy(const Client& client, const std::string& name,
                                          const graph::Model& model, const DeployOptions& options);
};

}  // namespace tercet
