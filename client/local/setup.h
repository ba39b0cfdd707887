// Making identities and configs. Nothing here overwrites a file.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace tercet::client {

// Writes `folder`/NAME.key (mode 0600) and `folder`/NAME.crt, and returns the certificate's
// SHA-256 fingerprint in hex, for operators to compare by another channel.
absl::StatusOr<std::string> Keygen(const std::filesystem::path& folder, const std::string& name);

struct InitOptions {
  // HOST:PORT of each party of the first group, and then of each further group.
  std::vector<std::string> addresses;
  // Where parties reach each other, by `addresses`, if not there.
  std::vector<std::string> peer_addresses;
  // Where every party listens, if not on its own address's port.
  std::string listen;
  // Where every party serves metrics; nowhere if empty.
  std::string metrics_listen;
  // For each party's kernels; 0 leaves it to the party.
  int threads = 0;
  // One folder each.
  std::vector<std::string> clients = {"client"};
  // Between the evaluators; empty leaves it to be measured.
  std::string link;
  // In each group.
  int parties = 3;
};

absl::Status CheckParties(int parties);

// From 127.0.0.1:7100 on.
std::vector<std::string> TrialAddresses(int parties);

// Writes party0/ and so on, numbered through the groups, then owner/ and the clients' folders.
absl::Status Init(const std::filesystem::path& folder, const InitOptions& options);

}  // namespace tercet::client
