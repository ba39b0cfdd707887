#include "server/jobs/step_data.h"

#include "absl/strings/str_cat.h"
#include "graph/model/decoder.h"
#include "graph/model/signature.h"
#include "graph/tensor/shape.h"
#include "mpc/base/status_macros.h"
#include "server/store/stored_model.h"

namespace tercet::server {

absl::StatusOr<StepData> StepData::Of(const proto::InferHeader& header,
                                      const proto::Signature& signature) {
  const proto::Generation& generation = signature.generation();
  const proto::GenerateStep& step = header.step();
  const bool has_encoder = generation.has_start_token();
  if (step.sampled() && !generation.sampling()) {
    return absl::PermissionDeniedError("the model's owner has not allowed sampling");
  }
  if (step.tokens() < 0 || step.tokens() > generation.context()) {
    return absl::InvalidArgumentError(absl::StrCat("the prompt has ", step.tokens(),
                                                   " tokens, and the model's context holds ",
                                                   generation.context()));
  }
  if (step.drafts() < 0 || step.drafts() > (has_encoder ? 0 : graph::kMostDrafts) ||
      header.shapes_size() > (has_encoder ? 1 : 0)) {
    return absl::InvalidArgumentError("the step has more drafts or inputs than the model takes");
  }
  StepData data;
  if (!header.shapes().empty()) {
    const Shape shape(header.shapes(0).dims().begin(), header.shapes(0).dims().end());
    RETURN_IF_ERROR(graph::CheckInputShape(signature.inputs(0), shape));
    data.source_shape_ = shape;
    data.source_ = {graph::ElementCount(shape), signature.inputs(0).encoding().width()};
    if (data.source_.count == 0) return absl::InvalidArgumentError("the encoder's input is empty");
  }
  const int token_bits = graph::TokenEncoding(generation).width;
  data.tokens_ = {step.tokens(), token_bits};
  data.drafts_ = {step.drafts(), token_bits};
  if (step.sampled()) {
    data.noise_ = {(step.drafts() + 1) * generation.vocabulary(), graph::kNoiseEncoding.width};
  }
  return data;
}

int64_t StepData::bytes() const {
  size_t bytes = 0;
  for (const Run& run : {source_, tokens_, drafts_, noise_}) {
    bytes += mpc::PackedBytes(run.count, run.bits);
  }
  return static_cast<int64_t>(bytes);
}

absl::StatusOr<graph::StepInputs> StepData::Read(mpc::PartyId party, int parties,
                                                 const Submission& submission) const {
  ASSIGN_OR_RETURN(mpc::ShareReader reader, ReaderFor(party, parties, submission.header.seeds()));
  const mpc::ByteSource source = SourceOf(submission.masked);
  std::vector<graph::SharePtr> shares;
  for (const Run& run : {source_, tokens_, drafts_, noise_}) {
    ASSIGN_OR_RETURN(mpc::Share share,
                     reader.Read(run.count, run.bits, mpc::Form::kMasked, source));
    shares.push_back(std::make_shared<const mpc::Share>(std::move(share)));
  }
  return graph::StepInputs{.source_shape = source_shape_,
                           .source = source_shape_ ? shares[0] : nullptr,
                           .tokens = graph::WordsOf(*shares[1]),
                           .drafts = graph::WordsOf(*shares[2]),
                           .noise = noise_.count > 0 ? shares[3] : nullptr};
}

}  // namespace tercet::server
