// A quartet's client believes nothing on one party's word.
#pragma once

#include <vector>

#include "client/core/answers.h"

namespace tercet::client {

// Whether they say the same, in the fields that this release knows.
bool SayTheSame(const google::protobuf::Message& a, const google::protobuf::Message& b);

// FailedCheck unless a quartet's four descriptions are equal, and each pair's pieces. It looks at
// nothing that depends on a secret, so it may come before a commit. A trio's answers always pass.
absl::Status CheckAnswersAgree(const Answers& answers);

// By party: its description of one model, or null if it lists none.
using Copies = std::vector<const proto::ModelDescription*>;

// A copy that this many parties have, or null.
const proto::ModelDescription* CommonCopy(const Copies& copies, int witnesses);

// Whether the copies could be those of honest parties in the middle of a deploy.
bool DifferOnlyInVersion(const Copies& copies);

}  // namespace tercet::client
