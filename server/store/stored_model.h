#pragma once

#include <memory>
#include <vector>

#include "graph/compiler/compile.h"
#include "mpc/masked/sharing.h"
#include "proto/config.pb.h"
#include "proto/rpc/seeds.h"
#include "proto/storage.pb.h"
#include "server/base/lease.h"

namespace tercet::server {

// One upload, in memory. A job holds on to it, and so ends on the version that it began with.
// Thread-safe once its weights are read.
class StoredModel {
 public:
  // Validates the graph, and sets the weights' memory aside.
  static absl::StatusOr<std::shared_ptr<StoredModel>> Create(proto::SharesHeader header,
                                                             const proto::Limits& limits,
                                                             Budget& memory);

  absl::Status ReadWeights(const mpc::ByteSource& source);

  const proto::SharesHeader& header() const { return header_; }
  // Says that rows are independent only if this party has proved it. The header is as stored.
  const proto::Signature& signature() const { return signature_; }
  std::span<const mpc::Share> weights() const { return weights_; }

  // SHA-256 of the masked weights, as the owner sent them.
  const std::string& masked_digest() const { return masked_digest_; }
  void set_masked_digest(std::string digest) { masked_digest_ = std::move(digest); }
  int parties() const { return proto::PartiesIn(header_); }

  bool MayQuery(const std::string& identity) const;
  proto::ModelDescription Describe() const;

 private:
  explicit StoredModel(proto::SharesHeader header) : header_(std::move(header)) {}

  const proto::SharesHeader header_;
  proto::Signature signature_;
  std::string graph_digest_;
  std::string masked_digest_;
  Lease memory_;
  std::vector<int64_t> weight_sizes_;
  std::vector<mpc::Share> weights_;
};

// An untrusted owner's graph, not yet validated. Refuses one that would take far more memory
// parsed than it does as bytes.
absl::Status ParseGraph(const std::string& bytes, const proto::Limits& limits, proto::Graph& graph);

// Refuses seeds that this party should not have, or lacks.
absl::StatusOr<mpc::ShareReader> ReaderFor(mpc::PartyId party, int parties,
                                           const proto::Seeds& seeds);

}  // namespace tercet::server
