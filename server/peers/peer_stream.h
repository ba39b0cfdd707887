#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "mpc/base/wipe.h"
#include "mpc/channel/roles.h"
#include "proto/peer.pb.h"
#include "server/base/waiting.h"

namespace tercet::server {

// One job's connection to one other party. It has no thread of its own: whoever calls drives it.
// Destroying it before Close cancels the job at the peer, whose calls then fail with Aborted.
class PeerStream {
 public:
  virtual ~PeerStream() = default;

  // Waits only for the frame before this one to leave, and keeps what arrives meanwhile.
  virtual absl::Status Send(proto::PeerFrame frame, const Check& check) = 0;
  // A malformed frame comes back as one of no kind.
  virtual absl::StatusOr<proto::PeerFrame> Receive(const Check& check) = 0;
  // Whether the peer is still there. Does not wait.
  virtual absl::Status Poll() = 0;
  // From now on, keeps this many bytes of frames that nobody waits for yet. Poll takes them in.
  virtual void ReadAhead(size_t /*bytes*/) {}
  // From now on, a wait fails the check of frames if more than this many bytes lie unread.
  virtual void LimitUnread(size_t /*bytes*/) {}
  // How often a wait on this stream calls its check.
  virtual void set_check_interval(std::chrono::microseconds /*interval*/) {}
  // The link that the caller has named.
  virtual std::string link_text() const { return "loopback"; }
  // Waits until what was sent no longer depends on this object.
  virtual absl::Status Close(const Check& check) = 0;
};

// It measures the evaluators' link, and its calls tell the others what to plan for before they do.
inline constexpr mpc::PartyId kLinkChooser = mpc::kSecondEvaluator;

// Which end of a pair's stream calls the other: the one that comes first here.
inline constexpr std::array kCallingOrder = {mpc::kSecondEvaluator, mpc::kSecondDealer,
                                             mpc::kDealer, mpc::kLeader};
constexpr bool Dials(mpc::PartyId party, mpc::PartyId peer) {
  return std::ranges::find(kCallingOrder, party) < std::ranges::find(kCallingOrder, peer);
}

inline bool CarriesKeys(const proto::PeerFrame& frame) {
  return frame.has_hello() || frame.has_opening();
}

inline void WipeKeys(proto::PeerFrame& frame) {
  if (frame.has_hello()) mpc::Wipe(*frame.mutable_hello()->mutable_key());
  if (!frame.has_opening()) return;
  for (std::string& key : *frame.mutable_opening()->mutable_keys()) mpc::Wipe(key);
}

}  // namespace tercet::server
