// A job's inputs, from the one client or the several that supply them.
#pragma once

#include <memory>

#include "graph/runtime/executor.h"
#include "mpc/masked/sharing.h"
#include "proto/rpc/joint_terms.h"
#include "server/base/lease.h"
#include "server/base/settings.h"

namespace tercet::server {

// What one client sent.
struct Submission {
  Caller caller;
  proto::InferHeader header;
  std::vector<proto::Contribution> contributions;  // By header.shapes().
  std::string masked;                              // Empty at the dealer.
  Lease memory;
};

using Submissions = std::vector<std::shared_ptr<const Submission>>;

// Reads masked bytes, which must outlive it.
mpc::ByteSource SourceOf(std::string_view unread);

// Every input but state, whole.
std::vector<proto::Contribution> AllInputs(const proto::Signature& signature);

// Checks the shapes in the header, and returns how many masked bytes an evaluator is sent.
absl::StatusOr<int64_t> MaskedBytes(const Submission& submission,
                                    const proto::Signature& signature);

// Of the inputs that are not state. Refuses parts whose rows do not match.
absl::StatusOr<std::vector<Shape>> SuppliedShapes(const Submissions& submissions,
                                                  const proto::Signature& signature);

// By the signature's inputs, and null for state. `shapes` are those of all inputs.
absl::StatusOr<std::vector<graph::SharePtr>> ReadInputs(mpc::PartyId party, int parties,
                                                        const Submissions& submissions,
                                                        const proto::Signature& signature,
                                                        std::span<const Shape> shapes);

}  // namespace tercet::server
