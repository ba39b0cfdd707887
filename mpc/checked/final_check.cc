// The end of a quartet's job. THE ORDER MATTERS: a wrong deal spoils later values by amounts that
// depend on secrets, so its sender could test guesses against a later tag that came early. See
// Brüggemann and Schneider's attacks on the delayed checks of four-party protocols.
//
//   1. Party 3 sends party 2 its tag of the dealers' deals.
//   2. Party 2 sends party 3 its tag of the evaluators' deals.
//   3. Party 3 tells the evaluators that both matched, and sends party 0 its tag of the swaps.
//   4. Party 0 tells all that this matched.
//
// Each step is taken only by a party that has found the one before to be right.
#include <openssl/crypto.h>

#include "mpc/base/status_macros.h"
#include "mpc/channel/failed_check.h"
#include "mpc/checked/party.h"
#include "mpc/checked/run_link.h"

namespace tercet::mpc::checked {
namespace {

constexpr char kPass[] = "pass";

absl::Status Expect(Link& link, PartyId from, const std::string& expected, Check check) {
  ASSIGN_OR_RETURN(const std::string frame, link.Receive(from));
  if (frame.size() == expected.size() &&
      CRYPTO_memcmp(frame.data(), expected.data(), frame.size()) == 0) {
    return absl::OkStatus();
  }
  return FailedCheck(check);
}

absl::Status SendTag(Link& link, PartyId to, Gmac& log) {
  ASSIGN_OR_RETURN(std::string tag, log.Finish());
  return link.Send(to, std::move(tag));
}

absl::Status ExpectTag(Link& link, PartyId from, Gmac& log, Check check) {
  ASSIGN_OR_RETURN(const std::string tag, log.Finish());
  return Expect(link, from, tag, check);
}

}  // namespace

absl::Status Party::CompareLogs() {
  Link& link = *link_;
  if (id_ == kDealer) {
    RETURN_IF_ERROR(ExpectTag(link, kSecondDealer, *swaps_, Check::kSwaps));
    for (const PartyId other : AllButDealer(kQuartet)) RETURN_IF_ERROR(link.Send(other, kPass));
    return absl::OkStatus();
  }
  if (id_ == kSecondDealer) {
    RETURN_IF_ERROR(SendTag(link, kSecondEvaluator, run_link_->logs().given));
    RETURN_IF_ERROR(
        ExpectTag(link, kSecondEvaluator, run_link_->logs().taken, Check::kDealsOfEvaluators));
    for (const PartyId evaluator : kEvaluators) RETURN_IF_ERROR(link.Send(evaluator, kPass));
    RETURN_IF_ERROR(SendTag(link, kDealer, *swaps_));
    return Expect(link, kDealer, kPass, Check::kVerdict);
  }
  if (id_ == kSecondEvaluator) {
    RETURN_IF_ERROR(
        ExpectTag(link, kSecondDealer, run_link_->logs().taken, Check::kDealsOfDealers));
    RETURN_IF_ERROR(SendTag(link, kSecondDealer, run_link_->logs().given));
  }
  RETURN_IF_ERROR(Expect(link, kSecondDealer, kPass, Check::kSwaps));
  return Expect(link, kDealer, kPass, Check::kVerdict);
}

absl::Status Party::Verify() {
  evaluating_.Flush();
  dealing_.Flush();
  RETURN_IF_ERROR(status());
  if (!evaluating_.Finish().ok()) return FailedCheck(Check::kFrames);
  RETURN_IF_ERROR(CompareLogs());
  passed_ = true;
  return absl::OkStatus();
}

}  // namespace tercet::mpc::checked
