// The client's end of the messages in server/jobs/generate.h.
#pragma once

#include <deque>

#include "client/core/answers.h"
#include "client/core/prompt.h"
#include "client/core/trio_call.h"

namespace tercet::client {

struct StepAnswer {
  Tokens tokens;          // After each draft, and before the first. None if it overflowed.
  absl::Status overflow;  // The step's first.
  int64_t length = 0;     // Of the sequence, with the first of the tokens.
};

class StepCall {
 public:
  StepCall(Trio& trio, const CallLimits& limits, int token_bits);

  // Shares the secrets afresh, and waits for the step's last pass.
  absl::StatusOr<StepAnswer> Step(proto::InferHeader header, std::span<const Plaintext> secrets);
  // Returns the sequence's length. Commits the session, if one is named.
  absl::StatusOr<int64_t> End(int64_t accepted, const std::string& session);

  // Without its seconds.
  Report report() const;

 private:
  absl::StatusOr<Answers> NextPass();

  const CallLimits& limits_;
  const int token_bits_;
  proto::InferResponse response_;
  std::vector<std::deque<Answer>> unread_;  // By party.
  Report totals_;                           // Its nodes have only their names.
  TrioCall call_;
};

}  // namespace tercet::client
