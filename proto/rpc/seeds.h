#pragma once

#include "mpc/channel/roles.h"
#include "proto/party.pb.h"

namespace tercet::proto {

// By mask, as in mpc/masked/sharing.h.
inline const std::string& SeedOf(const Seeds& seeds, int mask) {
  return mask == 0 ? seeds.seed1() : mask == 1 ? seeds.seed2() : seeds.seed3();
}

inline std::string& MutableSeedOf(Seeds& seeds, int mask) {
  return *(mask == 0   ? seeds.mutable_seed1()
           : mask == 1 ? seeds.mutable_seed2()
                       : seeds.mutable_seed3());
}

// A message's count of parties, which a trio leaves unset.
inline int PartiesIn(const auto& message) {
  return message.parties() == 0 ? mpc::kTrio : message.parties();
}

}  // namespace tercet::proto
