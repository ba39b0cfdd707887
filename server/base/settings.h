// A party's config, read and checked.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "graph/compiler/job_shape.h"
#include "mpc/channel/roles.h"
#include "proto/disk/config_file.h"

namespace tercet::server {

// Who is calling, by the certificate that they proved to hold.
struct Caller {
  std::string name;
  std::string fingerprint;
  bool owner = false;
  bool client = false;
  proto::Validity validity;
  std::optional<mpc::PartyId> party;  // For a party's own certificates.
};

// By Certificate::pem.
using Callers = std::map<std::string, Caller, std::less<>>;

struct Settings {
  mpc::PartyId party = 0;
  int group_size = mpc::kTrio;
  std::string listen;
  std::string metrics_listen;
  std::filesystem::path data;
  int threads = 1;
  proto::Limits limits;  // With the defaults filled in.
  std::optional<graph::LinkProfile> link;
  proto::Credentials credentials;
  mpc::PerParty<proto::PinnedEndpoint> parties;
  Callers callers;
  // The versions of the peer protocol that it offers: those of this release, which no config sets.
  uint32_t oldest_protocol = graph::kOldestRevision;
  uint32_t newest_protocol = graph::kNewestRevision;
};

enum class Identities { kRead, kSkip };

absl::StatusOr<Settings> ReadSettings(const std::filesystem::path& config_file,
                                      Identities identities = Identities::kRead);

proto::Limits DefaultLimits();

}  // namespace tercet::server
