#include "server/jobs/end_session.h"

#include "proto/identity/names.h"
#include "server/base/digest.h"
#include "server/jobs/party_state.h"
#include "server/peers/handshake.h"

namespace tercet::server {
namespace {

// All four hold the session's turn at once. Otherwise a step could come in between, and find that
// they differ on its state.
absl::StatusOr<bool> EndTogether(PartyState& party, const Caller& caller,
                                 const proto::EndSessionRequest& request, const Check& health) {
  if (request.job_id().size() != proto::kIdBytes) return absl::InvalidArgumentError("bad job id");
  ASSIGN_OR_RETURN(const std::string id, DigestOf({"end", caller.fingerprint, request.job_id()}));
  Claims claims;
  ASSIGN_OR_RETURN(claims.submitters, DigestOf({caller.name, caller.fingerprint}));
  ASSIGN_OR_RETURN(claims.request, DigestOf({request.model(), request.session()}));
  ASSIGN_OR_RETURN(const std::unique_ptr<JobLink> link, party.OpenLink(id, health));
  if (!link->leads()) RETURN_IF_ERROR(ShareTurn(*link, {}).status());
  const auto agree = [&] {
    if (link->leads()) RETURN_IF_ERROR(ShareTurn(*link, {}).status());
    return ExchangeHellos(*link, claims).status();
  };
  absl::StatusOr<bool> known =
      party.sessions.End({caller.name, request.model(), request.session()}, link->health(), agree);
  if (known.ok()) link->CloseAll().IgnoreError();
  return known;
}

}  // namespace

absl::StatusOr<bool> EndSession(PartyState& party, const Caller& caller,
                                const proto::EndSessionRequest& request, const Check& health) {
  ASSIGN_OR_RETURN(const Lease place, party.admission.Enter(caller.name));
  if (party.parties() == mpc::kQuartet) return EndTogether(party, caller, request, health);
  return party.sessions.End({caller.name, request.model(), request.session()}, health);
}

}  // namespace tercet::server
