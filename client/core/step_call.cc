#include "client/core/step_call.h"

#include <algorithm>

#include "client/core/infer.h"
#include "client/core/witnesses.h"
#include "mpc/base/status_macros.h"

namespace tercet::client {

StepCall::StepCall(Trio& trio, const CallLimits& limits, int token_bits)
    : limits_(limits),
      token_bits_(token_bits),
      unread_(trio.size()),
      call_(
          trio, kGenerate, limits,
          [this](PartyId) -> google::protobuf::Message& { return response_; },
          [this](PartyId party) {
            unread_[party].push_back(
                {response_.data(), response_.flag_data(), response_.summary()});
          }) {
  call_.ExpectCommit();
}

absl::StatusOr<Answers> StepCall::NextPass() {
  RETURN_IF_ERROR(
      call_.Await([&] { return std::ranges::none_of(unread_, &std::deque<Answer>::empty); }));
  Answers answers(unread_.size());
  for (const PartyId party : call_.trio().members()) {
    const Answer& answer = answers[party] = std::move(unread_[party].front());
    unread_[party].pop_front();
    const proto::Usage& usage = answer.summary->usage();
    totals_.bytes += usage.bytes_sent();
    totals_.client_bytes += std::ssize(answer.pieces) + std::ssize(answer.flag_piece);
    totals_.peak_share_bytes = std::max(totals_.peak_share_bytes, usage.peak_share_bytes());
  }
  RETURN_IF_ERROR(CheckAnswersAgree(answers));
  const proto::Usage& usage = answers[kLeader].summary->usage();
  totals_.rounds += usage.rounds();
  for (int i = 0; i < std::min(usage.node_names_size(), usage.node_ops_size()); ++i) {
    totals_.nodes.push_back({usage.node_names(i), usage.node_ops(i)});
  }
  return answers;
}

absl::StatusOr<StepAnswer> StepCall::Step(proto::InferHeader header,
                                          std::span<const Plaintext> secrets) {
  const int64_t count = header.step().drafts() + 1;
  ASSIGN_OR_RETURN(Masker masker, Masker::Create(secrets, call_.trio().size()));
  proto::InferRequest request;
  *request.mutable_header() = std::move(header);
  for (const PartyId party : call_.trio().members()) {
    *request.mutable_header()->mutable_seeds() = masker.SeedsFor(party);
    RETURN_IF_ERROR(call_.Send(party, request));
  }
  while (!masker.done()) {
    ASSIGN_OR_RETURN(std::string chunk, masker.Next());
    RETURN_IF_ERROR(call_.SendData(mpc::AllButDealer(call_.trio().size()), std::move(chunk)));
  }
  totals_.client_bytes += masker.payload_bytes();

  // No flag is opened until the last pass has ended.
  std::vector<Answers> passes;
  StepAnswer step;
  while (step.length == 0) {
    ASSIGN_OR_RETURN(passes.emplace_back(), NextPass());
    step.length = passes.back()[kLeader].summary->sequence_length();
  }
  for (const Answers& pass : passes) {
    ASSIGN_OR_RETURN(const std::vector<RowOverflow> overflows, ReadFlag(pass, totals_));
    if (!overflows.empty()) step.overflow.Update(absl::InvalidArgumentError(overflows[0].message));
  }
  if (!step.overflow.ok()) return step;
  ASSIGN_OR_RETURN(step.tokens,
                   mpc::Combine(FirstPieces(passes.back()).pieces,
                                SecondPieces(passes.back()).pieces, count, token_bits_));
  return step;
}

absl::StatusOr<int64_t> StepCall::End(int64_t accepted, const std::string& session) {
  proto::InferRequest request;
  request.mutable_header()->mutable_step()->set_accepted(accepted);
  request.mutable_header()->mutable_step()->set_end(true);
  for (const PartyId party : call_.trio().members()) RETURN_IF_ERROR(call_.Send(party, request));
  ASSIGN_OR_RETURN(const Answers answers, NextPass());
  if (session.empty()) {
    call_.Finish().IgnoreError();  // The answers are complete, whatever becomes of the streams.
  } else {
    RETURN_IF_ERROR(limits_.Check());
    RETURN_IF_ERROR(Commit(call_, session));
  }
  return answers[kLeader].summary->sequence_length();
}

Report StepCall::report() const {
  return {.bytes = totals_.bytes,
          .client_bytes = totals_.client_bytes,
          .rounds = totals_.rounds,
          .peak_share_bytes = totals_.peak_share_bytes};
}

}  // namespace tercet::client
