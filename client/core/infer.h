#pragma once

#include "client/core/sealed.h"
#include "client/core/trio_call.h"

namespace tercet::client {

// The signature that a quartet's call began with. Whether a call came back under another one could
// tell its owner whether the inputs fit its ranges. Thread-safe.
class FirstSignature {
 public:
  // FailedPrecondition if the model has another.
  absl::Status Match(const proto::ModelDescription& model);

 private:
  absl::Mutex mutex_;
  std::optional<proto::Signature> first_ ABSL_GUARDED_BY(mutex_);
};

// A job as its caller gave it.
struct Query {
  const std::string& client;
  const std::string& model;
  const NamedTensors& inputs;
  const InferOptions& options;
  FirstSignature& signature;
};

// The one moment at which a session advances.
absl::Status Commit(TrioCall& call, const std::string& session);

// The model as the trio had it when last asked. Fails if the query names another version.
absl::StatusOr<Trio::Description> ModelFor(Trio& trio, const Query& query,
                                           const CallLimits& limits);

// Runs the job on one trio, to its end and with its commit. Each attempt has fresh shares.
absl::StatusOr<SealedResult> InferOn(Trio& trio, const Query& query, const CallLimits& limits);

}  // namespace tercet::client
