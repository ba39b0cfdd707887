#pragma once

#include <stop_token>

#include "proto/rpc/transport.h"
#include "server/base/settings.h"
#include "server/peers/job_link.h"
#include "server/peers/link_choice.h"

namespace tercet::server {

// The connections to the other parties, and what is known of them. Thread-safe.
class Peers {
 public:
  explicit Peers(const Settings& settings);

  proto::Greeting OwnGreeting() const;
  // Notes what a peer says of itself, or refuses to work with it.
  absl::Status Hear(mpc::PartyId peer, const proto::Greeting& greeting);

  // Greets the peer until stopped, and calls `greeted` after each attempt.
  void Watch(mpc::PartyId peer, const std::stop_token& stop,
             const std::function<void(const absl::StatusOr<proto::Greeting>&)>& greeted);

  absl::Status Connected(mpc::PartyId peer) const;
  // Unavailable, naming the party to upgrade, if they have no version in common. Just after
  // the start it waits for the peers' first greetings.
  absl::StatusOr<TrioTerms> AwaitTerms(const Check& check);
  // The same without waiting.
  absl::StatusOr<TrioTerms> Terms() const;

  std::unique_ptr<PeerStream> Dial(mpc::PartyId peer, const std::string& job_id,
                                   const graph::LinkProfile& link);
  absl::StatusOr<proto::Catalog> FetchCatalog(mpc::PartyId peer, const std::stop_token& stop = {});

 private:
  struct Peer {
    absl::Status status = absl::UnavailableError("not reached yet");
    std::optional<proto::Greeting> greeting;  // Its latest.
    bool greeted_us = false;
    DelayMeter meter;
  };

  absl::StatusOr<proto::Greeting> Greet(mpc::PartyId peer, const std::stop_token& stop);
  void SetStatus(mpc::PartyId peer, const absl::Status& status);
  // Returns whether the delay to this peer is needed, and not yet known.
  bool NoteRoundTrip(mpc::PartyId peer, bool answered, double seconds);
  // Until the next greeting is due.
  void Pause(mpc::PartyId peer, bool connected, Clock::duration time, const std::stop_token& stop);

  const Settings& settings_;
  mpc::PerParty<std::unique_ptr<proto::Connection>> connections_;
  mutable absl::Mutex mutex_;
  absl::CondVar heard_;
  mpc::PerParty<Peer> peers_ ABSL_GUARDED_BY(mutex_);
};

// Asks the party that `settings` describes whether it is ready, as a health check does.
absl::Status ProbeParty(const Settings& settings);

}  // namespace tercet::server
