// What a quartet says before a job computes or a deploy commits. Nothing is taken on a third
// party's word, so both rounds pass between every pair:
//
//   Opening  A fresh nonce, and the keys that the sender draws and the receiver also holds.
//   Hello    The sender's claims; the attempt, which hashes the four nonces and salts every key;
//            and digests of the keys, seeds and masked values that both hold, weights included.
#pragma once

#include "server/peers/handshake.h"

namespace tercet::server {

// Succeeds only if all three peers' Hellos match this party's. FailedCheck if one differs.
absl::StatusOr<Agreement> AgreeAsQuartet(JobLink& link, const Claims& claims);

}  // namespace tercet::server
