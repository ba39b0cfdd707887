#include "mpc/channel/failed_check.h"

#include "absl/strings/str_cat.h"

namespace tercet::mpc {
namespace {

const char* Finding(Check check) {
  switch (check) {
    case Check::kUnnamed:
      break;
    case Check::kFrames:
      return "a message between the parties was malformed or out of turn";
    case Check::kAttempt:
      return "in the handshake, the parties differ on the job's nonces";
    case Check::kKeys:
      return "in the handshake, the parties differ on the job's keys";
    case Check::kModel:
      return "in the handshake, the parties differ on the model or its shares";
    case Check::kCaller:
      return "in the handshake, the parties differ on the caller's name";
    case Check::kRequest:
      return "in the handshake, the parties differ on the request";
    case Check::kProgram:
      return "in the handshake, the parties differ on the plan, as different releases may";
    case Check::kShares:
      return "in the handshake, the parties differ on the caller's shares";
    case Check::kSession:
      return "the parties differ on the session's state, as they also do if a client died while it "
             "committed; end the session to start afresh";
    case Check::kDealsOfDealers:
      return "step 1 of the job's final check found a difference";
    case Check::kDealsOfEvaluators:
      return "step 2 of the job's final check found a difference";
    case Check::kSwaps:
      return "step 3 of the job's final check found a difference";
    case Check::kVerdict:
      return "step 4 of the job's final check found a difference";
    case Check::kCatalog:
      return "the parties describe the model differently, as they also do if a deploy was cut "
             "short or a party lost its data; its owner can deploy it again with --replace";
    case Check::kDescriptions:
      return "the parties describe the job's outputs differently";
    case Check::kPieces:
      return "two copies of a piece of the outputs differ";
  }
  return "a party reports a difference";
}

}  // namespace

absl::Status FailedCheck(Check check) {
  return absl::UnauthenticatedError(
      absl::StrCat("integrity check failed: ", Finding(check),
                   ". A party may be cheating or faulty, and the check does not show which; tell "
                   "the operators"));
}

absl::Status VettedCheck(const absl::Status& reported) {
  for (int check = 0; check <= static_cast<int>(Check::kPieces); ++check) {
    if (reported == FailedCheck(static_cast<Check>(check))) return reported;
  }
  return FailedCheck(Check::kUnnamed);
}

}  // namespace tercet::mpc
