// The parties' roles, as a client addresses them.
#pragma once

#include "mpc/channel/roles.h"

namespace tercet::client {

using mpc::kDealer;
using mpc::kLeader;
using mpc::PartyId;
using mpc::PerParty;

inline constexpr std::array kOnlyLeader = {kLeader};
inline constexpr std::array kFollowers = {kDealer, mpc::kSecondEvaluator};

}  // namespace tercet::client
