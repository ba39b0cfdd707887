#include "client/local/setup.h"

#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "graph/program/link_profile.h"
#include "mpc/channel/roles.h"
#include "proto/disk/config_file.h"
#include "proto/disk/file.h"
#include "proto/identity/names.h"

namespace tercet::client {
namespace {

namespace fs = std::filesystem;

constexpr mode_t kPublic = 0644;
constexpr int kFirstTrialPort = 7100;

constexpr char kPartyHead[] =
    R"(# Party %d. Paths are relative to this file, so the folder can be moved.
version: 1
party: %d  # %s, and 1 and 2 evaluate.
listen: "%s"
key: "%s.key"
certificate: "%s.crt"
data: "data"  # Shares and the audit log.
%s  # Prometheus metrics, over plain HTTP.
%s  # For large kernels. The default is one for each core.
%s  # Between parties 1 and 2. Measured if no party sets it.
# limits { memory_bytes: 8589934592  waiting_jobs: 256 }

# Parties 0 to %d, as this one reaches them.
)";

constexpr char kClientHead[] = R"(# Paths are relative to this file, so the folder can be moved.
version: 1
name: "%s"  # As the parties list this identity.
key: "%s.key"
certificate: "%s.crt"

# Parties 0 to %d of each group.
)";

// Parties are numbered on through the groups.
size_t GroupOf(const InitOptions& options, size_t index) { return index / options.parties; }
mpc::PartyId IdOf(const InitOptions& options, size_t index) {
  return static_cast<mpc::PartyId>(index % options.parties);
}

std::string PartyName(size_t index) { return absl::StrCat("party", index); }

std::string EndpointLine(const std::string& address, size_t index) {
  return absl::StrFormat("parties { address: \"%s\" certificates: \"%s.crt\" }\n", address,
                         PartyName(index));
}

std::string PartyConfig(const InitOptions& options, size_t index) {
  const std::string& address = options.addresses[index];
  const bool loopback = address.starts_with("127.") || address.starts_with("localhost:") ||
                        address.starts_with("[::1]:");
  std::string listen = options.listen;
  if (listen.empty()) listen = loopback ? address : "0.0.0.0" + address.substr(address.rfind(':'));
  const std::string metrics =
      options.metrics_listen.empty()
          ? absl::StrCat("# metrics_listen: \"127.0.0.1:", 9100 + index, "\"")
          : absl::StrCat("metrics_listen: \"", options.metrics_listen, "\"");
  const std::string threads =
      options.threads > 0 ? absl::StrCat("threads: ", options.threads) : "# threads: 4";
  const std::string link =
      options.link.empty()
          ? "# link: \"10ms,1Gbit\""
          : absl::StrCat("link: \"", graph::LinkText(*graph::ParseLinkProfile(options.link)), "\"");
  std::string text = absl::StrFormat(kPartyHead, IdOf(options, index), IdOf(options, index),
                                     options.parties == mpc::kTrio ? "0 deals" : "0 and 3 deal",
                                     listen, PartyName(index), PartyName(index), metrics, threads,
                                     link, options.parties - 1);
  const auto& peers = options.peer_addresses.empty() ? options.addresses : options.peer_addresses;
  for (size_t peer = 0; peer < peers.size(); ++peer) {
    if (GroupOf(options, peer) == GroupOf(options, index)) text += EndpointLine(peers[peer], peer);
  }
  text += "\n# Who may deploy (OWNER) and query (CLIENT). SIGHUP reloads this list.\n";
  constexpr char kIdentity[] = "identities { name: \"%s\" certificates: \"%s.crt\" roles: [%s] }\n";
  text += absl::StrFormat(kIdentity, "owner", "owner", "OWNER, CLIENT");
  for (const std::string& name : options.clients) {
    text += absl::StrFormat(kIdentity, name, name, "CLIENT");
  }
  return text;
}

std::string ClientConfig(const InitOptions& options, const std::string& name) {
  std::string text = absl::StrFormat(kClientHead, name, name, name, options.parties - 1);
  for (size_t index = 0; index < options.addresses.size(); ++index) {
    absl::StrAppend(&text, IdOf(options, index) == 0 ? "trios {\n  " : "  ",
                    EndpointLine(options.addresses[index], index),
                    IdOf(options, index + 1) == 0 ? "}\n" : "");
  }
  return text;
}

absl::Status CheckAddresses(const InitOptions& options) {
  const size_t count = options.addresses.size();
  if (count == 0 || count % options.parties != 0) {
    return absl::InvalidArgumentError(absl::StrCat("give ",
                                                   options.parties == mpc::kTrio
                                                       ? "three addresses for each trio"
                                                       : "four addresses for each group",
                                                   ", not ", count));
  }
  if (std::set(options.addresses.begin(), options.addresses.end()).size() != count) {
    return absl::InvalidArgumentError("two parties have the same address");
  }
  if (!options.peer_addresses.empty() && options.peer_addresses.size() != count) {
    return absl::InvalidArgumentError("give a peer address for every party, or for none");
  }
  std::vector<std::string> all = options.addresses;
  all.insert(all.end(), options.peer_addresses.begin(), options.peer_addresses.end());
  for (const std::string& optional : {options.listen, options.metrics_listen}) {
    if (!optional.empty()) all.push_back(optional);
  }
  for (const std::string& address : all) RETURN_IF_ERROR(proto::PortOf(address).status());
  return absl::OkStatus();
}

absl::Status CheckAbsent(const fs::path& path) {
  std::error_code unreadable;
  if (!fs::exists(path, unreadable)) return absl::OkStatus();
  return absl::AlreadyExistsError(absl::StrCat(
      path.string(), " exists, and keys are never overwritten; choose another folder"));
}

absl::Status WriteIdentity(const fs::path& folder, const std::string& name,
                           const proto::Credentials& credentials) {
  RETURN_IF_ERROR(proto::MakeFolder(folder));
  RETURN_IF_ERROR(proto::WriteNewFile(folder / (name + ".key"), credentials.key_pem));
  return proto::WriteNewFile(folder / (name + ".crt"), credentials.certificate.pem, kPublic);
}

}  // namespace

absl::StatusOr<std::string> Keygen(const fs::path& folder, const std::string& name) {
  RETURN_IF_ERROR(proto::CheckName("identity", name));
  for (const char* suffix : {".key", ".crt"})
    RETURN_IF_ERROR(CheckAbsent(folder / (name + suffix)));
  ASSIGN_OR_RETURN(const proto::Credentials credentials, proto::MakeCredentials(name));
  RETURN_IF_ERROR(WriteIdentity(folder, name, credentials));
  return credentials.certificate.fingerprint;
}

absl::Status CheckParties(int parties) {
  if (mpc::IsGroupSize(parties)) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("there are 3 or 4 parties, not ", parties));
}

std::vector<std::string> TrialAddresses(int parties) {
  std::vector<std::string> addresses(parties);
  for (int party = 0; party < parties; ++party)
    addresses[party] = absl::StrCat("127.0.0.1:", kFirstTrialPort + party);
  return addresses;
}

absl::Status Init(const fs::path& folder, const InitOptions& options) {
  RETURN_IF_ERROR(CheckParties(options.parties));
  RETURN_IF_ERROR(CheckAddresses(options));
  if (!options.link.empty()) RETURN_IF_ERROR(graph::ParseLinkProfile(options.link).status());
  const size_t parties = options.addresses.size();
  std::vector<std::string> names;
  for (size_t index = 0; index < parties; ++index) names.push_back(PartyName(index));
  names.emplace_back("owner");
  names.insert(names.end(), options.clients.begin(), options.clients.end());

  std::vector<proto::Credentials> credentials;
  for (const std::string& name : names) {
    RETURN_IF_ERROR(proto::CheckName("client", name));
    if (std::ranges::count(names, name) > 1) {
      return absl::InvalidArgumentError(absl::StrCat("the name '", name, "' is taken"));
    }
    RETURN_IF_ERROR(CheckAbsent(folder / name));
    ASSIGN_OR_RETURN(credentials.emplace_back(), proto::MakeCredentials(name));
  }

  for (size_t own = 0; own < names.size(); ++own) {
    const fs::path home = folder / names[own];
    const bool is_party = own < parties;
    RETURN_IF_ERROR(WriteIdentity(home, names[own], credentials[own]));
    for (size_t other = 0; other < names.size(); ++other) {
      const bool pinned = other < parties
                              ? !is_party || GroupOf(options, other) == GroupOf(options, own)
                              : is_party;
      if (other == own || !pinned) continue;
      RETURN_IF_ERROR(proto::WriteNewFile(home / (names[other] + ".crt"),
                                          credentials[other].certificate.pem, kPublic));
    }
    RETURN_IF_ERROR(proto::WriteNewFile(
        home / (is_party ? "party.pbtxt" : "client.pbtxt"),
        is_party ? PartyConfig(options, own) : ClientConfig(options, names[own]), kPublic));
  }
  return absl::OkStatus();
}

}  // namespace tercet::client
