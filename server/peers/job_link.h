#pragma once

#include <deque>
#include <optional>

#include "graph/program/link_profile.h"
#include "mpc/channel/link.h"
#include "server/limits/job_queue.h"
#include "server/peers/peer_stream.h"

namespace tercet::server {

// What the parties' greetings come to.
struct TrioTerms {
  uint32_t protocol = 0;
  Capacity capacity;         // The least of their limits.
  graph::LinkProfile link;   // Only kLinkChooser's counts.
  int parties = mpc::kTrio;  // Its own config's, which every greeting has to match.
};

// A job's streams to the other parties: first for the handshake, then as its mpc::Link.
class JobLink : public mpc::Link {
 public:
  using Streams = mpc::PerParty<std::unique_ptr<PeerStream>>;
  // Waits for the stream that a peer opens.
  using Accept =
      std::function<absl::StatusOr<std::unique_ptr<PeerStream>>(mpc::PartyId peer, const Check&)>;

  JobLink(mpc::PartyId party, const TrioTerms& terms, Streams dialed, Accept accept,
          Check client_health)
      : party_(party),
        terms_(terms),
        streams_(std::move(dialed)),
        accept_(std::move(accept)),
        client_health_(std::move(client_health)) {}

  mpc::PartyId party() const { return party_; }
  int parties() const { return terms_.parties; }
  std::vector<mpc::PartyId> peers() const;
  bool leads() const { return party_ == mpc::kLeader; }
  // Whether this party decides for itself that a deploy or a session's step took place.
  bool decides() const { return leads() || parties() == mpc::kQuartet; }
  const TrioTerms& terms() const { return terms_; }

  // Waits for the chooser's call, and takes the link that it names into the terms.
  absl::Status AdoptLink();
  // Before a program runs. A round's swaps are smaller than the shares that it holds, and a
  // quartet keeps no more than that of what a peer sends unasked.
  void ExpectSwaps(int64_t peak_share_bytes) { most_swapped_ = peak_share_bytes; }
  // Once the job has its turn. On a slow link, parties take in what is dealt to them as they wait.
  absl::Status ReadAhead();

  absl::Status SendFrame(mpc::PartyId to, proto::PeerFrame frame);
  // Fails if the next frame is of another kind.
  absl::StatusOr<proto::PeerFrame> ReceiveFrame(mpc::PartyId from, proto::PeerFrame::KindCase kind);

  absl::Status Send(mpc::PartyId to, std::string frame) override;
  absl::StatusOr<std::string> Receive(mpc::PartyId from) override;
  absl::Status Health() override;
  const Check& health() const { return health_; }

  // For a party that receives no more, and has little to send: its frames to this peer leave as one
  // message, at Close. gRPC's own buffer hint can hold them until the connection's next heartbeat.
  void Bundle(mpc::PartyId peer) { unsent_[peer].emplace(); }

  absl::Status Close(mpc::PartyId peer);
  absl::Status CloseAll();

  int64_t bytes_sent(mpc::PartyId peer) const { return bytes_sent_[peer]; }
  int64_t bytes_received(mpc::PartyId peer) const { return bytes_received_[peer]; }

 private:
  absl::StatusOr<PeerStream*> StreamTo(mpc::PartyId peer);
  absl::StatusOr<proto::PeerFrame> NextFrame(mpc::PartyId from);
  // A quartet's error in place of this one, which names the sender.
  absl::Status Unexpected(absl::Status status) const;
  // Polls all but the stream that is being waited on.
  absl::Status CheckOthers(mpc::PartyId waited_on);

  const mpc::PartyId party_;
  TrioTerms terms_;
  Streams streams_;
  const Accept accept_;
  const Check client_health_;
  const Check health_ = [this] { return Health(); };
  Clock::duration poll_interval_ = kCheckInterval / 2;
  Clock::time_point next_poll_ = Clock::now() + kCheckInterval;
  int64_t most_swapped_ = 0;
  mpc::PerParty<std::optional<proto::Bundle>> unsent_;
  mpc::PerParty<std::deque<std::string>> unread_;
  mpc::PerParty<int64_t> bytes_sent_{};
  mpc::PerParty<int64_t> bytes_received_{};
};

}  // namespace tercet::server
