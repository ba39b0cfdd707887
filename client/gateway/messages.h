// Between the protocol's messages and the client's types.
#pragma once

#include "client/gateway/inference.pb.h"
#include "tercet/client.h"

namespace tercet::gateway {

inference::ModelMetadataResponse MetadataOf(const ModelInfo& model);

// Refuses parameters that would change the answer, such as a sequence or shared memory.
absl::StatusOr<NamedTensors> InputsOf(const inference::InferRequest& request);

// Outputs come in the order requested, and raw or typed as the request's inputs were.
void AddOutputs(const inference::InferRequest& request, const InferResult& result,
                inference::InferResponse& response);

}  // namespace tercet::gateway
