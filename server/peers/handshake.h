// What a trio says before a job computes or a deploy commits, in three hops:
//
//   Hello  2 -> 0 and 2 -> 1   Each carries a fresh key for its pair, and what the sender was told.
//   Hello  0 -> 1              Sent once party 0 has checked party 2's.
//   Start  1 -> 0 and 1 -> 2   Sent once party 1 has checked both, and admitted or committed.
//
// A deploy, or a job in a session, begins with a Turn from party 1 to the others.
// A quartet has Turn and Start too, and between them what quartet_handshake.h says.
#pragma once

#include "mpc/channel/group_keys.h"
#include "server/peers/job_link.h"

namespace tercet::server {

// What one party was told, as digests.
struct Claims {
  std::string upload_id;
  std::string submitters;
  std::string request;
  std::string program;
  // By peer: the components that both this party and that one hold, of inputs and of weights.
  mpc::PerParty<std::string> common_shares, common_weights;
  uint64_t generation = 0;
};

// By peer, from each submitter's seeds and the digest of all masked values.
absl::StatusOr<mpc::PerParty<std::string>> CommonShares(const JobLink& link,
                                                        std::span<const proto::Seeds* const> seeds,
                                                        const std::string& masked_digest);

struct Agreement {
  // Unlike the job's id, which a client may repeat, this is never the same twice.
  std::string attempt;
  mpc::PairKeys keys;
  mpc::GroupKeys group_keys;  // A quartet's, in place of those.
  uint64_t generation = 0;    // At the leader, the highest of the three.
};

// The leader's `turn` comes back at all.
absl::StatusOr<proto::Turn> ShareTurn(JobLink& link, const proto::Turn& turn);

// Without a key.
proto::Hello HelloOf(const JobLink& link, mpc::PartyId peer, const Claims& claims,
                     const std::string& attempt);

// Once it succeeds at a party that decides, all agree.
absl::StatusOr<Agreement> ExchangeHellos(JobLink& link, const Claims& claims);

// The leader's `start` comes back at all.
absl::StatusOr<proto::Start> ShareStart(JobLink& link, const proto::Start& start);

}  // namespace tercet::server
