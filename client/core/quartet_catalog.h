// A quartet's models. Each party keeps its own catalog, and changes it only on the owner's call, so
// the client has to compare the four.
#pragma once

#include "client/core/trio.h"

namespace tercet::client {

// As Trio::ListModels. A model that the parties describe differently is FailedCheck if it is named,
// and otherwise listed as damaged, with nothing but its name.
absl::StatusOr<std::vector<Trio::Description>> ListQuartetModels(Trio& quartet,
                                                                 const std::string& name,
                                                                 const CallLimits& limits);

// As Trio::FindReplaced, on the word of two parties, of whom one is honest.
absl::StatusOr<Trio::Description> FindReplacedAtQuartet(Trio& quartet, const std::string& name,
                                                        const CallLimits& limits);

// From every party that has the model. NotFound if none does.
absl::Status UndeployFromQuartet(Trio& quartet, const std::string& name, const CallLimits& limits);

}  // namespace tercet::client
