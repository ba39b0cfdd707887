#include "server/peers/handshake.h"

#include "absl/cleanup/cleanup.h"
#include "mpc/base/status_macros.h"
#include "mpc/base/wipe.h"
#include "mpc/masked/sharing.h"
#include "proto/identity/names.h"
#include "proto/rpc/seeds.h"
#include "server/base/digest.h"
#include "server/peers/quartet_handshake.h"

namespace tercet::server {
namespace {

absl::Status SendHello(JobLink& link, mpc::PartyId peer, const Claims& claims,
                       Agreement& agreement) {
  ASSIGN_OR_RETURN(agreement.keys[peer], mpc::Key::Random());
  proto::PeerFrame frame;
  proto::Hello& hello = *frame.mutable_hello() = HelloOf(link, peer, claims, agreement.attempt);
  hello.mutable_key()->assign(agreement.keys[peer]->ExposeSecret());  // The stream wipes it.
  hello.set_generation(claims.generation);
  return link.SendFrame(peer, std::move(frame));
}

absl::Status CheckHello(const JobLink& link, mpc::PartyId peer, const Claims& claims,
                        const proto::Hello& hello) {
  const std::string pair = absl::StrCat("parties ", link.party(), " and ", peer);
  if (hello.protocol() != link.terms().protocol) {
    return absl::UnavailableError(pair + " have not settled on a protocol; see `tercet status`");
  }
  if (hello.upload_id() != claims.upload_id) {
    return absl::FailedPreconditionError(pair + " hold different versions of the model");
  }
  if (hello.submitters() != claims.submitters) {
    return absl::PermissionDeniedError(pair + " know the caller under different names");
  }
  if (hello.request() != claims.request) {
    return absl::InvalidArgumentError(pair + " were sent different requests");
  }
  if (hello.program() != claims.program) {
    return absl::FailedPreconditionError(
        pair + " planned the job differently; check that they run the same release");
  }
  if (hello.common_shares() != claims.common_shares[peer]) {
    return absl::InvalidArgumentError(pair + " were sent inconsistent shares");
  }
  return absl::OkStatus();
}

// Returns the attempt that the peer names.
absl::StatusOr<std::string> ReceiveHello(JobLink& link, mpc::PartyId peer, const Claims& claims,
                                         Agreement& agreement) {
  ASSIGN_OR_RETURN(proto::PeerFrame frame, link.ReceiveFrame(peer, proto::PeerFrame::kHello));
  proto::Hello& hello = *frame.mutable_hello();
  const absl::Cleanup wiper = [&] { mpc::Wipe(*hello.mutable_key()); };
  RETURN_IF_ERROR(CheckHello(link, peer, claims, hello));
  ASSIGN_OR_RETURN(agreement.keys[peer], mpc::Key::FromBytes(hello.key()));
  agreement.generation = std::max(agreement.generation, hello.generation());
  return hello.attempt();
}

absl::StatusOr<proto::PeerFrame> FromLeader(JobLink& link, const proto::PeerFrame& frame) {
  if (!link.leads()) return link.ReceiveFrame(mpc::kLeader, frame.kind_case());
  for (const mpc::PartyId peer : link.peers()) RETURN_IF_ERROR(link.SendFrame(peer, frame));
  return frame;
}

}  // namespace

absl::StatusOr<mpc::PerParty<std::string>> CommonShares(const JobLink& link,
                                                        std::span<const proto::Seeds* const> seeds,
                                                        const std::string& masked_digest) {
  mpc::PerParty<std::string> digests;
  for (const mpc::PartyId peer : link.peers()) {
    std::vector<std::string_view> common;
    for (const proto::Seeds* own : seeds) {
      for (int mask = 0; mask < mpc::kMostSeeds; ++mask) {
        const std::string& seed = proto::SeedOf(*own, mask);
        if (!seed.empty() && mpc::HoldsSeed(peer, link.parties(), mask)) common.push_back(seed);
      }
    }
    const bool both_were_sent = link.party() != mpc::kDealer && peer != mpc::kDealer;
    if (both_were_sent) common.push_back(masked_digest);
    ASSIGN_OR_RETURN(digests[peer], DigestOf(common));
    if (both_were_sent && link.parties() == mpc::kTrio) digests[peer] = masked_digest;
  }
  return digests;
}

proto::Hello HelloOf(const JobLink& link, mpc::PartyId peer, const Claims& claims,
                     const std::string& attempt) {
  proto::Hello hello;
  hello.set_protocol(link.terms().protocol);
  hello.set_attempt(attempt);
  hello.set_upload_id(claims.upload_id);
  hello.set_submitters(claims.submitters);
  hello.set_request(claims.request);
  hello.set_program(claims.program);
  hello.set_common_shares(claims.common_shares[peer]);
  return hello;
}

absl::StatusOr<proto::Turn> ShareTurn(JobLink& link, const proto::Turn& turn) {
  proto::PeerFrame frame;
  *frame.mutable_turn() = turn;
  ASSIGN_OR_RETURN(frame, FromLeader(link, frame));
  return frame.turn();
}

absl::StatusOr<Agreement> ExchangeHellos(JobLink& link, const Claims& claims) {
  if (link.parties() == mpc::kQuartet) return AgreeAsQuartet(link, claims);
  Agreement agreement{.generation = claims.generation};
  if (link.party() == mpc::kSecondEvaluator) {
    ASSIGN_OR_RETURN(agreement.attempt, proto::RandomId());
    RETURN_IF_ERROR(SendHello(link, mpc::kDealer, claims, agreement));
    RETURN_IF_ERROR(SendHello(link, mpc::kLeader, claims, agreement));
    return agreement;
  }
  ASSIGN_OR_RETURN(agreement.attempt, ReceiveHello(link, mpc::kSecondEvaluator, claims, agreement));
  if (link.party() == mpc::kDealer) {
    RETURN_IF_ERROR(SendHello(link, mpc::kLeader, claims, agreement));
    return agreement;
  }
  ASSIGN_OR_RETURN(const std::string passed_on,
                   ReceiveHello(link, mpc::kDealer, claims, agreement));
  if (passed_on != agreement.attempt) {
    return absl::InvalidArgumentError("the job's id was used twice");
  }
  return agreement;
}

absl::StatusOr<proto::Start> ShareStart(JobLink& link, const proto::Start& start) {
  proto::PeerFrame frame;
  *frame.mutable_start() = start;
  ASSIGN_OR_RETURN(frame, FromLeader(link, frame));
  // Only trees, which the loopback's plans lack, have a trio's dealer send to party 1.
  if (link.leads() && link.parties() == mpc::kTrio && link.terms().link.is_loopback())
    RETURN_IF_ERROR(link.Close(mpc::kDealer));
  RETURN_IF_ERROR(link.ReadAhead());
  return frame.start();
}

}  // namespace tercet::server
