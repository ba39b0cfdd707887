// Whether a client's trios hold the same models.
#pragma once

#include "client/core/fleet.h"

namespace tercet::client {

// Whether both come from one deploy, as far as can be told. Release 0.1.0 gave each trio's copy a
// version of its own, so of its models only the graphs can be compared.
bool AreCopies(const proto::ModelDescription& a, const proto::ModelDescription& b);

// Compares the models that this identity sees on the ready groups, and within each quartet, and
// adds each difference to the damage of a group's leader, or of all of the quartet.
void AddDisagreements(Fleet& fleet, const CallLimits& limits, std::vector<GroupStatus>& statuses);

}  // namespace tercet::client
