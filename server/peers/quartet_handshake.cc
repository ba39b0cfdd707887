#include "server/peers/quartet_handshake.h"

#include "absl/cleanup/cleanup.h"
#include "mpc/base/status_macros.h"
#include "mpc/base/wipe.h"
#include "mpc/channel/failed_check.h"
#include "proto/identity/names.h"
#include "server/base/digest.h"

namespace tercet::server {
namespace {

using Nonces = mpc::PerParty<std::string>;

bool Passes(int use, mpc::PartyId from, mpc::PartyId to) {
  return mpc::DrawerOf(use) == from && mpc::HoldsKey(to, use);
}

absl::Status SendOpening(JobLink& link, mpc::PartyId peer, const std::string& nonce,
                         const mpc::GroupKeys& keys) {
  proto::PeerFrame frame;
  proto::Opening& opening = *frame.mutable_opening();
  opening.set_nonce(nonce);
  for (int use = 0; use < mpc::kKeyUses; ++use) {
    // The stream wipes them.
    if (Passes(use, link.party(), peer)) opening.add_keys()->assign(keys[use]->ExposeSecret());
  }
  return link.SendFrame(peer, std::move(frame));
}

absl::Status ReceiveOpening(JobLink& link, mpc::PartyId peer, std::string& nonce,
                            mpc::GroupKeys& keys) {
  ASSIGN_OR_RETURN(proto::PeerFrame frame, link.ReceiveFrame(peer, proto::PeerFrame::kOpening));
  const absl::Cleanup wiper = [&] { WipeKeys(frame); };
  nonce = frame.opening().nonce();
  if (nonce.size() != proto::kIdBytes) return mpc::FailedCheck(mpc::Check::kAttempt);
  const auto& sent = frame.opening().keys();
  auto next = sent.begin();
  for (int use = 0; use < mpc::kKeyUses; ++use) {
    if (!Passes(use, peer, link.party())) continue;
    if (next == sent.end() || next->size() != mpc::Key::kBytes)
      return mpc::FailedCheck(mpc::Check::kKeys);
    ASSIGN_OR_RETURN(keys[use], mpc::Key::FromBytes(*next++));
  }
  return next == sent.end() ? absl::OkStatus() : mpc::FailedCheck(mpc::Check::kKeys);
}

// Whoever drew a key cannot make it an earlier job's, or another use's.
absl::Status SaltKeys(Agreement& agreement) {
  for (int use = 0; use < mpc::kKeyUses; ++use) {
    std::optional<mpc::Key>& key = agreement.group_keys[use];
    if (!key) continue;
    ASSIGN_OR_RETURN(std::string salted,
                     DigestOf({"key", absl::StrCat(use), agreement.attempt, key->ExposeSecret()}));
    const absl::Cleanup wiper = [&] { mpc::Wipe(salted); };
    ASSIGN_OR_RETURN(key, mpc::Key::FromBytes({salted.data(), mpc::Key::kBytes}));
  }
  return absl::OkStatus();
}

absl::StatusOr<Agreement> ExchangeOpenings(JobLink& link) {
  Agreement agreement;
  Nonces nonces;
  ASSIGN_OR_RETURN(nonces[link.party()], proto::RandomId());
  for (int use = 0; use < mpc::kKeyUses; ++use) {
    if (mpc::DrawerOf(use) != link.party()) continue;
    ASSIGN_OR_RETURN(agreement.group_keys[use], mpc::Key::Random());
  }
  for (const mpc::PartyId peer : link.peers())
    RETURN_IF_ERROR(SendOpening(link, peer, nonces[link.party()], agreement.group_keys));
  for (const mpc::PartyId peer : link.peers())
    RETURN_IF_ERROR(ReceiveOpening(link, peer, nonces[peer], agreement.group_keys));
  ASSIGN_OR_RETURN(agreement.attempt, DigestOf({nonces.begin(), nonces.end()}));
  RETURN_IF_ERROR(SaltKeys(agreement));
  return agreement;
}

// The same at both ends, if they agree.
absl::StatusOr<proto::Hello> HelloFor(const JobLink& link, mpc::PartyId peer, const Claims& claims,
                                      const Agreement& agreement) {
  proto::Hello hello = HelloOf(link, peer, claims, agreement.attempt);
  hello.set_common_weights(claims.common_weights[peer]);
  std::vector<std::string_view> keys = {"keys"};
  for (int use = 0; use < mpc::kKeyUses; ++use) {
    if (agreement.group_keys[use] && mpc::HoldsKey(peer, use))
      keys.push_back(agreement.group_keys[use]->ExposeSecret());
  }
  ASSIGN_OR_RETURN(*hello.mutable_common_keys(), DigestOf(keys));
  return hello;
}

absl::Status CompareHellos(const proto::Hello& own, const proto::Hello& other) {
  if (own.protocol() != other.protocol()) {
    return absl::UnavailableError(
        "the parties have not settled on a protocol; see `tercet status`");
  }
  using Field = const std::string& (proto::Hello::*)() const;
  constexpr std::pair<Field, mpc::Check> kCompared[] = {
      {&proto::Hello::attempt, mpc::Check::kAttempt},
      {&proto::Hello::common_keys, mpc::Check::kKeys},
      {&proto::Hello::upload_id, mpc::Check::kModel},
      {&proto::Hello::common_weights, mpc::Check::kModel},
      {&proto::Hello::submitters, mpc::Check::kCaller},
      {&proto::Hello::request, mpc::Check::kRequest},
      {&proto::Hello::program, mpc::Check::kProgram},
      {&proto::Hello::common_shares, mpc::Check::kShares}};
  for (const auto& [field, check] : kCompared) {
    if ((own.*field)() != (other.*field)()) return mpc::FailedCheck(check);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Agreement> AgreeAsQuartet(JobLink& link, const Claims& claims) {
  ASSIGN_OR_RETURN(Agreement agreement, ExchangeOpenings(link));
  mpc::PerParty<proto::PeerFrame> own;
  for (const mpc::PartyId peer : link.peers()) {
    ASSIGN_OR_RETURN(*own[peer].mutable_hello(), HelloFor(link, peer, claims, agreement));
    RETURN_IF_ERROR(link.SendFrame(peer, own[peer]));
  }
  for (const mpc::PartyId peer : link.peers()) {
    ASSIGN_OR_RETURN(const proto::PeerFrame frame,
                     link.ReceiveFrame(peer, proto::PeerFrame::kHello));
    RETURN_IF_ERROR(CompareHellos(own[peer].hello(), frame.hello()));
  }
  return agreement;
}

}  // namespace tercet::server
