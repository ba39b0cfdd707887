#pragma once

#include "mpc/channel/gmac.h"
#include "mpc/channel/link.h"

namespace tercet::mpc::checked {

// The parties that a pair's deals pass between.
constexpr PartyId DealsTo(PartyId first) {
  return first == kDealer ? kSecondEvaluator : kSecondDealer;
}
constexpr PartyId DealtBy(PartyId second) {
  return second == kSecondEvaluator ? kDealer : kFirstEvaluator;
}

// Takes both runs' frames, which are addressed to a trio's roles, to the parties that play them.
// A pair's first party sends its deals. The second only logs them, and logs those that it receives.
class RunLink {
 public:
  struct Logs {
    Gmac given, taken;
  };

  // Only a second party has logs.
  RunLink(PartyId id, Link& link, std::optional<Logs> logs)
      : id_(id), link_(link), logs_(std::move(logs)) {}

  Link& dealing() { return dealing_; }
  Link& evaluating() { return evaluating_; }
  Logs& logs() { return *logs_; }

 private:
  class End : public Link {
   public:
    End(RunLink& runs, bool deals) : runs_(runs), deals_(deals) {}

    absl::Status Send(PartyId to, std::string frame) override {
      if (!deals_) return runs_.link_.Send(to, std::move(frame));
      if (!runs_.logs_) return runs_.link_.Send(DealsTo(runs_.id_), std::move(frame));
      runs_.logs_->given.Update(frame);
      return absl::OkStatus();
    }

    absl::StatusOr<std::string> Receive(PartyId from) override {
      if (from != kDealer) return runs_.link_.Receive(from);
      absl::StatusOr<std::string> frame = runs_.link_.Receive(DealtBy(runs_.id_));
      if (frame.ok()) runs_.logs_->taken.Update(*frame);
      return frame;
    }

    absl::Status Health() override { return runs_.link_.Health(); }

   private:
    RunLink& runs_;
    const bool deals_;
  };

  const PartyId id_;
  Link& link_;
  std::optional<Logs> logs_;
  End dealing_{*this, true}, evaluating_{*this, false};
};

}  // namespace tercet::mpc::checked
