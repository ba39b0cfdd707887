// What a client shares in one step of a job that generates.
#pragma once

#include "graph/generation/generator.h"
#include "server/jobs/submission.h"

namespace tercet::server {

class StepData {
 public:
  // Refuses sizes that the model does not take, and noise that its owner does not allow.
  static absl::StatusOr<StepData> Of(const proto::InferHeader& header,
                                     const proto::Signature& signature);

  // That an evaluator is sent.
  int64_t bytes() const;
  absl::StatusOr<graph::StepInputs> Read(mpc::PartyId party, int parties,
                                         const Submission& submission) const;

 private:
  struct Run {
    int64_t count = 0;
    int bits = 1;
  };

  std::optional<Shape> source_shape_;
  Run source_, tokens_, drafts_, noise_;
};

}  // namespace tercet::server
