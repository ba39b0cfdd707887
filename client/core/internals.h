// What the project's own programs need of the client beyond the public API.
#pragma once

#include "tercet/client.h"

namespace tercet {

namespace client {
class Fleet;
struct SealedResult;
}  // namespace client

namespace graph {
struct Model;
}

namespace proto {
class Signature;
}

// The part of a ModelInfo that a signature gives: inputs, outputs, rows and state.
ModelInfo InfoOf(const proto::Signature& signature);

struct ClientInternals {
  // Valid for as long as any copy of the client is.
  static client::Fleet& FleetOf(const Client& client);

  // As Client::StatusOfGroups, without comparing the trios' models.
  static std::vector<GroupStatus> PartiesStatus(const Client& client, const CallOptions& options);

  // Client::Deploy, for a model that graph::PrepareModel has already made.
  static absl::StatusOr<ModelInfo> Deploy(const Client& client, const std::string& name,
                                          const graph::Model& model, const DeployOptions& options);
  // Client::Infer, short of looking at the answers.
  static absl::StatusOr<client::SealedResult> InferSealed(const Client& client,
                                                          const std::string& model,
                                                          const NamedTensors& inputs,
                                                          const InferOptions& options);
  // Client::EndSession, which also returns whether there was such a session.
  static absl::StatusOr<bool> EndSession(const Client& client, const std::string& model,
                                         const std::string& session, const CallOptions& options);
};

}  // namespace tercet
