#pragma once

#include "absl/status/status.h"

namespace tercet::reports {

// What a user can do about a status. The numbers are the exit statuses.
enum Outcome { kDone = 0, kFailed = 1, kRefused = 2, kDenied = 3, kFailedCheck = 4 };

inline Outcome OutcomeOf(const absl::Status& status) {
  switch (status.code()) {
    case absl::StatusCode::kOk:
      return kDone;
    case absl::StatusCode::kInvalidArgument:
    case absl::StatusCode::kNotFound:
    case absl::StatusCode::kAlreadyExists:
      return kRefused;
    case absl::StatusCode::kPermissionDenied:
      return kDenied;
    case absl::StatusCode::kUnauthenticated:
      return kFailedCheck;
    default:
      return kFailed;
  }
}

}  // namespace tercet::reports
