#pragma once

#include "client/core/roles.h"
#include "proto/party.pb.h"
#include "tercet/client.h"

namespace tercet::client {

// What one party sent back for a job.
struct Answer {
  std::string pieces;
  std::string flag_piece;
  std::optional<proto::InferSummary> summary;
};

// By party.
using Answers = std::vector<Answer>;

// The two whose pieces add up to the outputs.
inline const Answer& FirstPieces(const Answers& answers) { return answers[mpc::kFirstEvaluator]; }
inline const Answer& SecondPieces(const Answers& answers) {
  return answers[answers.size() == mpc::kTrio ? mpc::kSecondEvaluator : kDealer];
}

// The rows that overflowed. The report gives the nodes' names.
absl::StatusOr<std::vector<RowOverflow>> ReadFlag(const Answers& answers, const Report& report);

// The outputs, and the report but for its seconds and the bytes that the client sent. Rows that
// overflowed are listed, and hold zeros. `independent_rows` is 0 if the job's rows affect each
// other.
absl::StatusOr<InferResult> Reconstruct(const Answers& answers, int64_t independent_rows = 0);

}  // namespace tercet::client
