// Parties as threads of the test's own process.
#pragma once

#include <array>
#include <functional>
#include <string>

#include "mpc/channel/group_keys.h"
#include "mpc/channel/link.h"
#include "mpc/masked/share.h"

namespace tercet::testing {

using Shares = mpc::PerParty<mpc::Share>;
// Every byte that was sent, by [receiver][sender].
using Transcript = mpc::PerParty<mpc::PerParty<std::string>>;

// Runs `party` for each of the three, under fresh keys. Returns the first failure, which also
// ends the others' waits.
absl::Status RunParties(
    const std::function<absl::Status(int id, const mpc::PairKeys& keys, mpc::Link& link)>& party,
    Transcript* transcript = nullptr);

// Runs `party` for each of that many, and returns how each ended. One that ends closes its links.
mpc::PerParty<absl::Status> RunEach(
    int parties, const std::function<absl::Status(int id, mpc::Link& link)>& party,
    Transcript* transcript = nullptr);

// Fresh keys, each at its holders.
mpc::PerParty<mpc::PairKeys> TrioKeys();
mpc::PerParty<mpc::GroupKeys> QuartetKeys();

// The first failure that is no mere effect of another party's.
absl::Status CauseOf(const mpc::PerParty<absl::Status>& statuses);

// As a client shares values.
absl::StatusOr<Shares> Split(std::span<const mpc::Word> values, int bits,
                             mpc::Form form = mpc::Form::kMasked, int parties = mpc::kTrio);

}  // namespace tercet::testing
