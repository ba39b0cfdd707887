#pragma once

#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "mpc/channel/roles.h"

namespace tercet::mpc {

// No frame is larger than this, and none is empty.
inline constexpr size_t kMaxFrameBytes = 256 << 10;

// One party's ordered, private connections to the others, for one job. Used by one thread.
//
// No data goes to the dealer. The evaluators each send a whole round before they receive it, so
// frames between them must be accepted even while the receiver is sending. The dealer runs ahead,
// so its Send should block once an evaluator has some megabytes waiting, as should party 1's to a
// second dealer, which trails.
class Link {
 public:
  virtual ~Link() = default;

  virtual absl::Status Send(PartyId to, std::string frame) = 0;
  virtual absl::StatusOr<std::string> Receive(PartyId from) = 0;

  // Not OK once the job is cancelled or a peer is lost. Polled between steps, so it must be cheap.
  virtual absl::Status Health() = 0;
};

}  // namespace tercet::mpc
