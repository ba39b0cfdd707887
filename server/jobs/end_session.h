#pragma once

#include "proto/party.pb.h"
#include "server/base/settings.h"
#include "server/base/waiting.h"

namespace tercet::server {

struct PartyState;

// Waits for the session's jobs, and forgets it. Returns whether there was such a session.
absl::StatusOr<bool> EndSession(PartyState& party, const Caller& caller,
                                const proto::EndSessionRequest& request, const Check& health);

}  // namespace tercet::server
