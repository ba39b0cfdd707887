// The keys of one job of a quartet, and who holds each.
#pragma once

#include <algorithm>
#include <string_view>

#include "mpc/channel/prg.h"

namespace tercet::mpc {

// The handshake sends these numbers.
enum KeyUse {
  kPadsOfFirstEvaluator,   // Those that party 2 lacks.
  kPadsOfSecondEvaluator,  // Those that party 1 lacks.
  kPadsOfMirror,           // Those that party 3 lacks.
  kDitherOfEvaluators,
  kDitherOfDealers,
  kPadsOfOutputs,
  // Only the two who compare a log hold its key, or the party whose data it tests could forge.
  kLogOfDealers,
  kLogOfEvaluators,
  kLogOfSwaps,
  kKeyUses,
};

// By use. The first holder draws the key.
inline constexpr std::array<std::string_view, kKeyUses> kHolders = {
    "013", "023", "102", "12", "03", "0123", "23", "23", "03"};

constexpr PartyId DrawerOf(int use) { return kHolders[use][0] - '0'; }
constexpr bool HoldsKey(PartyId party, int use) {
  return std::ranges::count(kHolders[use], '0' + party) > 0;
}

// One party's keys, by use. Those that it does not hold are empty.
using GroupKeys = std::array<std::optional<Key>, kKeyUses>;

}  // namespace tercet::mpc
