#include "server/base/settings.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "mpc/base/process.h"
#include "proto/identity/names.h"
#include "proto/rpc/listener.h"

namespace tercet::server {
namespace {

constexpr int64_t kGiB = int64_t{1} << 30;
constexpr int kMaxThreads = 1024;

// So that a config which was written before there was this limit gets one in proportion.
int64_t DefaultPlanBytes(const proto::Limits& limits) {
  return std::max(limits.memory_bytes() / 4, kGiB / 16);
}

absl::StatusOr<proto::Limits> ReadLimits(const proto::ConfigFile& file,
                                         const proto::Limits& given) {
  for (int i = 0; i < given.descriptor()->field_count(); ++i) {
    const google::protobuf::FieldDescriptor* field = given.descriptor()->field(i);
    const int64_t value = given.GetReflection()->GetInt64(given, field);
    const int64_t most = field->name().ends_with("_bytes") ? int64_t{1} << 50 : 1'000'000'000;
    if (value < 0 || value > most) {
      return file.Refuse(absl::StrCat("limits.", field->name(), " must lie in 0 to ", most));
    }
  }
  proto::Limits limits = DefaultLimits();
  limits.MergeFrom(given);
  if (given.plan_bytes() == 0) limits.set_plan_bytes(DefaultPlanBytes(limits));
  return limits;
}

absl::Status AddCaller(const proto::ConfigFile& file, Caller caller,
                       const std::vector<proto::Certificate>& certificates, Callers& callers) {
  for (const proto::Certificate& certificate : certificates) {
    caller.fingerprint = certificate.fingerprint;
    caller.validity = certificate.validity;
    const auto [entry, added] = callers.emplace(certificate.pem, caller);
    if (!added && entry->second.name != caller.name) {
      return file.Refuse(absl::StrCat("'", entry->second.name, "' and '", caller.name,
                                      "' have the same certificate; each needs its own"));
    }
  }
  return absl::OkStatus();
}

absl::Status ReadIdentities(const proto::ConfigFile& file, const proto::PartyConfig& config,
                            Callers& callers) {
  std::set<std::string> names;
  for (const proto::Identity& identity : config.identities()) {
    const absl::Status named = proto::CheckName("identity", identity.name());
    if (!named.ok()) return file.Refuse(named.message());
    if (!names.insert(identity.name()).second) {
      return file.Refuse(absl::StrCat("the identity '", identity.name(), "' is listed twice"));
    }
    const Caller caller{.name = identity.name(),
                        .owner = std::ranges::count(identity.roles(), proto::OWNER) > 0,
                        .client = std::ranges::count(identity.roles(), proto::CLIENT) > 0};
    if (!caller.owner && !caller.client) {
      return file.Refuse(absl::StrCat("give '", caller.name, "' `roles`: OWNER, CLIENT or both"));
    }
    ASSIGN_OR_RETURN(const auto certificates, file.ReadCertificates(identity.certificates()));
    RETURN_IF_ERROR(AddCaller(file, caller, certificates, callers));
  }
  return absl::OkStatus();
}

}  // namespace

proto::Limits DefaultLimits() {
  proto::Limits limits;
  limits.set_memory_bytes(8 * kGiB);
  limits.set_model_memory_bytes(16 * kGiB);
  limits.set_buffer_bytes(2 * kGiB);
  limits.set_running_jobs(std::max(8, mpc::UsableCores()));
  limits.set_waiting_jobs(256);
  limits.set_jobs_per_client(128);
  limits.set_models(1024);
  limits.set_graph_bytes(kGiB / 4);
  limits.set_nodes(1'000'000);
  limits.set_sessions_per_client(1024);
  limits.set_session_idle_seconds(3600);
  limits.set_stall_seconds(10);
  limits.set_joint_wait_seconds(600);
  limits.set_drain_seconds(60);
  limits.set_waiting_joint_jobs(1024);
  limits.set_plan_bytes(DefaultPlanBytes(limits));
  limits.set_connections(proto::kDefaultConnections);
  return limits;
}

absl::StatusOr<Settings> ReadSettings(const std::filesystem::path& config_file,
                                      Identities identities) {
  const proto::ConfigFile file(config_file);
  ASSIGN_OR_RETURN(const auto config, file.Read<proto::PartyConfig>());
  if (!mpc::IsGroupSize(config.parties_size())) {
    return file.Refuse("list exactly three `parties`, 0 to 2, or four to catch one that cheats");
  }
  if (!mpc::IsParty(config.party(), config.parties_size())) {
    return file.Refuse("`party` must be 0, 1 or 2, or 3 where four `parties` are listed");
  }
  if (config.threads() < 0 || config.threads() > kMaxThreads) {
    return file.Refuse(absl::StrCat("`threads` must lie in 0 to ", kMaxThreads));
  }
  const absl::Status listen = proto::PortOf(config.listen()).status();
  if (!listen.ok()) return file.Refuse(absl::StrCat("`listen`: ", listen.message()));

  Settings settings{.party = config.party(),
                    .group_size = config.parties_size(),
                    .listen = config.listen(),
                    .metrics_listen = config.metrics_listen(),
                    .data = file.Resolve(config.data().empty() ? "data" : config.data()),
                    .threads = config.threads() > 0 ? config.threads() : mpc::UsableCores()};
  ASSIGN_OR_RETURN(settings.limits, ReadLimits(file, config.limits()));
  if (!config.link().empty()) {
    const absl::StatusOr<graph::LinkProfile> link = graph::ParseLinkProfile(config.link());
    if (!link.ok()) return file.Refuse(absl::StrCat("`link`: ", link.status().message()));
    settings.link = *link;
  }
  ASSIGN_OR_RETURN(settings.credentials, file.ReadCredentials(config.key(), config.certificate()));
  for (const mpc::PartyId party : mpc::EveryParty(settings.group_size)) {
    proto::PinnedEndpoint& endpoint = settings.parties[party];
    if (party == settings.party) {
      endpoint = {settings.listen, {settings.credentials.certificate}};
    } else {
      ASSIGN_OR_RETURN(endpoint, file.ReadEndpoint(config.parties(party)));
    }
    RETURN_IF_ERROR(AddCaller(file, {.name = absl::StrCat("party ", party), .party = party},
                              endpoint.certificates, settings.callers));
  }
  if (identities == Identities::kRead) {
    RETURN_IF_ERROR(ReadIdentities(file, config, settings.callers));
  }
  return settings;
}

}  // namespace tercet::server
