#include "server/jobs/party_state.h"

namespace tercet::server {

PartyState::PartyState(Settings given)
    : settings(std::move(given)),
      roster(settings.callers),
      threads(settings.threads),
      buffers(limits().buffer_bytes()),
      store(settings.data, index(), parties(), limits()),
      sessions(settings.data / "sessions", limits()),
      plans(limits().plan_bytes()),
      admission(limits()),
      queue(&sessions.memory()),
      switchboard(std::chrono::seconds(limits().stall_seconds())),
      peers(settings),
      models(decides(), store, peers) {}

absl::Status PartyState::Readiness() const {
  if (admission.draining()) return absl::UnavailableError("shutting down");
  for (const mpc::PartyId peer : mpc::EveryParty(parties())) {
    if (peer != index()) RETURN_IF_ERROR(peers.Connected(peer));
  }
  return peers.Terms().status();
}

absl::StatusOr<std::unique_ptr<JobLink>> PartyState::OpenLink(const std::string& job_id,
                                                              Check client_health) {
  ASSIGN_OR_RETURN(const TrioTerms terms, peers.AwaitTerms(client_health));
  ASSIGN_OR_RETURN(Lease line, switchboard.Expect(job_id));
  JobLink::Streams dialed;
  for (const mpc::PartyId peer : mpc::EveryParty(parties())) {
    if (peer != index() && Dials(index(), peer))
      dialed[peer] = peers.Dial(peer, job_id, terms.link);
  }
  auto accept = [this, job_id, held = std::make_shared<Lease>(std::move(line))](
                    mpc::PartyId peer, const Check& check) {
    return switchboard.Take(job_id, peer, check);
  };
  auto link = std::make_unique<JobLink>(index(), terms, std::move(dialed), std::move(accept),
                                        std::move(client_health));
  RETURN_IF_ERROR(link->AdoptLink());
  return link;
}

}  // namespace tercet::server
