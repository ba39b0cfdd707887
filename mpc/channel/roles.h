// Who the parties are. Nothing else spells out their number, or which of them does what.
#pragma once

#include <array>
#include <span>

namespace tercet::mpc {

// From 0, as in configs and on the wire.
using PartyId = int;

// A trio trusts its members to follow the protocols. A quartet catches one that does not.
inline constexpr int kTrio = 3;
inline constexpr int kQuartet = 4;

// Knows every mask and no masked value. It sends during a job, and receives no data.
inline constexpr PartyId kDealer = 0;
// Each knows the masked values and its own part of their masks. What is dealt to the first comes
// from a stream that it shares with the dealer, and what is dealt to the second is sent.
inline constexpr PartyId kFirstEvaluator = 1;
inline constexpr PartyId kSecondEvaluator = 2;
// Only in a quartet. It knows what the dealer does, and sends no data.
inline constexpr PartyId kSecondDealer = 3;
// Orders jobs. In a trio it also decides whether a deploy or a session's step took place.
inline constexpr PartyId kLeader = kFirstEvaluator;

inline constexpr std::array kAllRoles = {kDealer, kFirstEvaluator, kSecondEvaluator, kSecondDealer};
inline constexpr std::array kEvaluators = {kFirstEvaluator, kSecondEvaluator};

constexpr bool IsGroupSize(int parties) { return parties == kTrio || parties == kQuartet; }
constexpr std::span<const PartyId> EveryParty(int parties) {
  return std::span(kAllRoles).first(parties);
}
// Those whom a client or owner sends its masked values.
constexpr std::span<const PartyId> AllButDealer(int parties) {
  return EveryParty(parties).subspan(1);
}
constexpr bool IsParty(PartyId id, int parties) { return id >= 0 && id < parties; }
constexpr bool IsEvaluator(PartyId id) { return id == kFirstEvaluator || id == kSecondEvaluator; }
constexpr PartyId OtherEvaluator(PartyId evaluator) {
  return evaluator == kFirstEvaluator ? kSecondEvaluator : kFirstEvaluator;
}

// One T for each party, indexed by PartyId. A trio leaves the last unused.
template <typename T>
using PerParty = std::array<T, kQuartet>;

}  // namespace tercet::mpc
