#include "server/rpc/condition.h"

#include "absl/strings/str_cat.h"

namespace tercet::server {
namespace {

constexpr size_t kMostDamageListed = 20;

// Calls that are uploading, queued or waiting for a joint job's participants.
int64_t WaitingJobs(const PartyState& party) {
  const Admission::Load load = party.admission.load();
  return std::max<int64_t>(0, load.calls + load.calls_aside - party.queue.load().running_jobs);
}

uint32_t AgreedProtocol(const PartyState& party) {
  return party.peers.Terms().value_or(TrioTerms()).protocol;
}

std::vector<std::string> DamageTo(const std::vector<Store::Entry>& models) {
  std::vector<std::string> damage;
  for (const Store::Entry& entry : models) {
    if (entry.damage.ok() && entry.durable) continue;
    damage.push_back(absl::StrCat("model '", entry.record.name(), "': ",
                                  entry.damage.ok()
                                      ? "its record cannot be written; is the disk full?"
                                      : entry.damage.message()));
  }
  return damage;
}

class Readings {
 public:
  void Add(const char* name, const char* help, auto value, const char* label = nullptr,
           std::string label_value = "") {
    all_.push_back({name, help, static_cast<double>(value), label, std::move(label_value)});
  }
  std::vector<Reading> Take() { return std::move(all_); }

 private:
  std::vector<Reading> all_;
};

void ReadHealth(const PartyState& party, Readings& readings) {
  readings.Add("tercet_build_info", "The release", 1, "release", TERCET_VERSION);
  readings.Add("tercet_ready", "1 if it can work with both peers, and is not draining",
               party.Readiness().ok());
  readings.Add("tercet_protocol", "The version that the trio has agreed on, or 0",
               AgreedProtocol(party));
  for (const mpc::PartyId peer : mpc::EveryParty(party.parties())) {
    if (peer == party.index()) continue;
    readings.Add("tercet_peer_up", "1 if connected", party.peers.Connected(peer).ok(), "peer",
                 absl::StrCat(peer));
  }
  const std::vector<Store::Entry> models = party.store.List();
  readings.Add("tercet_models", "Models deployed", models.size());
  readings.Add("tercet_models_damaged", "Models that cannot be served or recorded",
               DamageTo(models).size());
  readings.Add("tercet_identities_expired", "Identities and parties with no certificate in date",
               party.roster.LockedOut().size());
  readings.Add("tercet_certificate_expiry_timestamp_seconds", "When its own certificate expires",
               absl::ToUnixSeconds(party.settings.credentials.certificate.validity.until));
}

void ReadLoad(const PartyState& party, Readings& readings) {
  const JobQueue::Load running = party.queue.load();
  readings.Add("tercet_jobs_waiting", "Calls that are not computing yet", WaitingJobs(party));
  readings.Add("tercet_jobs_queued", "Those of them that lack only their turn",
               running.queued_jobs);
  readings.Add("tercet_joint_jobs_waiting", "Those of them that wait for other participants",
               party.admission.load().calls_aside);
  readings.Add("tercet_jobs_running", "Jobs that are computing", running.running_jobs);
  readings.Add("tercet_sessions", "Sessions held", party.sessions.count());
  for (const auto& [use, bytes] : {std::pair{"jobs", running.memory_bytes},
                                   {"sessions", party.sessions.memory().used()},
                                   {"models", party.store.memory().used()},
                                   {"plans", party.plans.memory().used()},
                                   {"buffers", party.buffers.total().used()}}) {
    readings.Add("tercet_memory_bytes", "Memory counted against the limits", bytes, "use", use);
  }
  readings.Add("process_resident_memory_bytes", "Resident memory", ResidentBytes());
}

}  // namespace

proto::StatusResponse StatusOf(const PartyState& party) {
  const std::vector<Store::Entry> models = party.store.List();
  proto::StatusResponse status;
  status.set_party(party.index());
  if (party.parties() != mpc::kTrio) status.set_parties(party.parties());
  status.set_release(TERCET_VERSION);
  status.set_protocol(AgreedProtocol(party));
  if (const auto terms = party.peers.Terms(); terms.ok() && party.index() == kLinkChooser)
    status.set_link(graph::LinkText(terms->link));
  status.set_problem(std::string{party.Readiness().message()});
  status.set_models(std::ssize(models));
  status.set_running_jobs(party.queue.load().running_jobs);
  status.set_waiting_jobs(WaitingJobs(party));

  std::vector<std::string> damage = DamageTo(models);
  if (const size_t count = damage.size(); count > kMostDamageListed) {
    damage.resize(kMostDamageListed);
    damage.push_back(absl::StrCat(count - kMostDamageListed, " more models are damaged"));
  }
  status.mutable_damage()->Add(damage.begin(), damage.end());
  return status;
}

std::vector<Reading> ReadingsOf(const PartyState& party, const AuditLog& audit,
                                const proto::ConnectionTable::Counts& connections) {
  Readings readings;
  ReadHealth(party, readings);
  ReadLoad(party, readings);
  readings.Add("tercet_audit_lines_lost", "Lines found torn or not written, since the start",
               audit.lines_lost());
  for (const auto& [kind, count] :
       {std::pair{"known", connections.known}, {"stranger", connections.strangers}}) {
    readings.Add("tercet_connections", "Open connections", count, "caller", kind);
  }
  readings.Add("tercet_connections_dropped", "Connections closed to make room, since the start",
               connections.dropped);
  return readings.Take();
}

}  // namespace tercet::server
