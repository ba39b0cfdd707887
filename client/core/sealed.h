// Answers that nobody has looked at yet.
//
// All that decides what a client sends next, such as retries, commits and further batches, handles
// only these, and so cannot depend on outputs or on an overflow.
#pragma once

#include "client/core/answers.h"
#include "client/core/roles.h"

namespace tercet::client {

struct SealedJob {
  Answers answers;
  int64_t sent_bytes = 0;
  int64_t rows = 0;  // As RowsOf its inputs.
  bool rows_independent = false;
  // The rows for which stand-ins were sent.
  std::vector<RowOverflow> unfit;
  // The outputs that spell strings.
  std::vector<std::string> spelled;
};

struct SealedResult {
  // Consecutive rows, which ran side by side.
  std::vector<SealedJob> jobs;
  double seconds = 0;
  std::string version;
  std::vector<std::string> warnings;
};

// As with InferOptions::keep_good_rows: an overflow is listed, and no error.
absl::StatusOr<InferResult> Unseal(const SealedResult& sealed);
// The same for batches that ran one after another, on one version. Frees them as it goes.
absl::StatusOr<InferResult> UnsealBatches(std::vector<SealedResult> batches);

}  // namespace tercet::client
