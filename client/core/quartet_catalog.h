// A quartet's models and sessions. Each party keeps its own, and changes them only on their owner's
// call, so the client has to ask all four.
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

// From every party that has the model, whatever the others do, so that none can keep it in use.
// NotFound if none has it.
absl::Status UndeployFromQuartet(Trio& quartet, const std::string& name, const CallLimits& limits);

// As Trio::EndSession.
absl::StatusOr<bool> EndSessionAtQuartet(Trio& quartet, proto::EndSessionRequest request,
                                         const CallLimits& limits);

}  // namespace tercet::client
