// The error of a quartet or its client that finds a difference. No other error has its code, and
// nothing retries it. It names the check and never a party, since it does not show who caused it.
#pragma once

#include "absl/status/status.h"

namespace tercet::mpc {

enum class Check {
  kUnnamed,
  kFrames,
  kAttempt,
  kKeys,
  kModel,
  kCaller,
  kRequest,
  kProgram,
  kShares,
  kSession,
  kDealsOfDealers,
  kDealsOfEvaluators,
  kSwaps,
  kVerdict,
  kCatalog,
  kDescriptions,
  kPieces,
};

absl::Status FailedCheck(Check check);

inline bool IsFailedCheck(const absl::Status& status) { return absl::IsUnauthenticated(status); }

// A party's report of a failed check, without any words of its own: a cheat would blame another.
absl::Status VettedCheck(const absl::Status& reported);

}  // namespace tercet::mpc
