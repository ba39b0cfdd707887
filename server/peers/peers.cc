#include "server/peers/peers.h"

#include <grpcpp/channel.h>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "proto/identity/names.h"
#include "proto/party.grpc.pb.h"
#include "proto/peer.grpc.pb.h"
#include "proto/rpc/seeds.h"
#include "server/base/log.h"
#include "server/peers/grpc_stream.h"
#include "server/peers/protocol.h"

namespace tercet::server {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kHeartbeat{1000};
constexpr milliseconds kFirstRetry{25};
constexpr milliseconds kPauseWhileMeasuring{5};
constexpr std::chrono::seconds kCallTimeout{8};

template <typename Stub, typename Request, typename Response>
absl::StatusOr<Response> CallParty(proto::Connection& connection,
                                   grpc::Status (Stub::*method)(grpc::ClientContext*,
                                                                const Request&, Response*),
                                   const Request& request, const std::stop_token& stop) {
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + kCallTimeout);
  const std::stop_callback cancel(stop, [&] { context.TryCancel(); });
  Response response;
  const grpc::Status status = (Stub(connection.Channel()).*method)(&context, request, &response);
  if (status.error_code() == grpc::UNAVAILABLE) RETURN_IF_ERROR(connection.CheckDates());
  if (connection.WasRefused(status)) {
    return absl::UnavailableError("it refused this party's certificate");
  }
  if (status.ok()) return response;
  return proto::IsAnswer(status) ? proto::FromGrpc(status)
                                 : absl::UnavailableError(status.error_message());
}

}  // namespace

Peers::Peers(const Settings& settings) : settings_(settings) {
  // Only a trio's catalogs are larger.
  const int most_bytes =
      settings.group_size == mpc::kQuartet ? 4 * proto::kChunkBytes : proto::Connection::kAnySize;
  for (const mpc::PartyId party : mpc::EveryParty(settings.group_size)) {
    connections_[party] = std::make_unique<proto::Connection>(settings.credentials,
                                                              settings.parties[party], most_bytes);
  }
  peers_[settings.party].greeting = OwnGreeting();
}

proto::Greeting Peers::OwnGreeting() const {
  proto::Greeting greeting;
  greeting.set_protocol(settings_.newest_protocol);
  greeting.set_oldest_protocol(settings_.oldest_protocol);
  greeting.set_release(TERCET_VERSION);
  greeting.set_party(settings_.party);
  greeting.set_memory_bytes(settings_.limits.memory_bytes());
  greeting.set_running_jobs(settings_.limits.running_jobs());
  if (settings_.group_size != mpc::kTrio) greeting.set_parties(settings_.group_size);
  if (settings_.link) greeting.set_link(graph::LinkText(*settings_.link));
  return greeting;
}

absl::Status Peers::Hear(mpc::PartyId peer, const proto::Greeting& greeting) {
  if (greeting.party() != peer) {
    return absl::FailedPreconditionError(absl::StrCat("the certificate that party ",
                                                      settings_.party, " lists for party ", peer,
                                                      " belongs to party ", greeting.party()));
  }
  if (proto::PartiesIn(greeting) != settings_.group_size) {
    return absl::FailedPreconditionError(
        absl::StrCat("the config of party ", settings_.party, " lists ", settings_.group_size,
                     " parties, and that of party ", peer, " lists ", proto::PartiesIn(greeting)));
  }
  const absl::MutexLock lock(&mutex_);
  peers_[peer].greeting = greeting;
  peers_[peer].greeted_us = true;
  heard_.SignalAll();
  return AgreeOnProtocol(std::array{OwnGreeting(), greeting}).status();
}

absl::StatusOr<proto::Greeting> Peers::Greet(mpc::PartyId peer, const std::stop_token& stop) {
  absl::StatusOr<proto::Greeting> answer =
      CallParty(*connections_[peer], &proto::Peer::Stub::Greet, OwnGreeting(), stop);
  if (answer.ok()) RETURN_IF_ERROR(Hear(peer, *answer));
  if (!absl::IsFailedPrecondition(answer.status())) return answer;
  // A peer of protocol 2 refuses without saying whom to upgrade, but its own greetings tell.
  const absl::MutexLock lock(&mutex_);
  if (const std::optional<proto::Greeting>& heard = peers_[peer].greeting) {
    RETURN_IF_ERROR(AgreeOnProtocol(std::array{OwnGreeting(), *heard}).status());
  }
  return answer;
}

void Peers::SetStatus(mpc::PartyId peer, const absl::Status& status) {
  const absl::MutexLock lock(&mutex_);
  const absl::Status before = std::exchange(peers_[peer].status, status);
  if (status == before) return;
  if (status.ok()) return LogInfo("peer_connected", {{"peer", int64_t{peer}}});
  LogWarning("peer_unreachable",
             {{"peer", int64_t{peer}}, {"error", std::string{status.message()}}});
}

void Peers::Watch(mpc::PartyId peer, const std::stop_token& stop,
                  const std::function<void(const absl::StatusOr<proto::Greeting>&)>& greeted) {
  milliseconds retry = kFirstRetry;
  while (true) {
    const Clock::time_point start = Clock::now();
    const absl::StatusOr<proto::Greeting> greeting = Greet(peer, stop);
    if (stop.stop_requested()) return;
    // A party is ready only once its jobs get the right plans.
    if (NoteRoundTrip(peer, greeting.ok(), SecondsSince(start))) {
      Sleep(kPauseWhileMeasuring, stop);
      continue;
    }
    SetStatus(peer, greeting.status());
    greeted(greeting);
    retry = greeting.ok() ? kFirstRetry : std::min(2 * retry, kHeartbeat);
    Pause(peer, greeting.ok(), greeting.ok() ? kHeartbeat : retry, stop);
  }
}

bool Peers::NoteRoundTrip(mpc::PartyId peer, bool answered, double seconds) {
  const absl::MutexLock lock(&mutex_);
  DelayMeter& meter = peers_[peer].meter;
  answered ? meter.Add(seconds) : meter.Reset();
  return answered && meter.is_unsure() && !settings_.link && settings_.party == kLinkChooser &&
         peer == mpc::OtherEvaluator(kLinkChooser);
}

void Peers::Pause(mpc::PartyId peer, bool connected, Clock::duration time,
                  const std::stop_token& stop) {
  const std::stop_callback wake(stop, [this] {
    const absl::MutexLock lock(&mutex_);
    heard_.SignalAll();
  });
  const Clock::time_point due = Clock::now() + time;
  const absl::MutexLock lock(&mutex_);
  bool& greeted_us = peers_[peer].greeted_us;
  if (connected) greeted_us = false;
  while (!stop.stop_requested() && Clock::now() < due) {
    // A peer that greets us while our connection to it is down has just come back.
    if (std::exchange(greeted_us, false) && !connections_[peer]->connected()) return;
    heard_.WaitWithTimeout(&mutex_, absl::FromChrono(due - Clock::now()));
  }
}

absl::Status Peers::Connected(mpc::PartyId peer) const {
  const absl::MutexLock lock(&mutex_);
  const absl::Status& status = peers_[peer].status;
  if (status.ok() && connections_[peer]->connected()) return absl::OkStatus();
  return absl::UnavailableError(
      absl::StrCat("not connected to party ", peer, " at ", connections_[peer]->address(), ": ",
                   status.ok() ? "the connection broke" : status.message()));
}

absl::StatusOr<TrioTerms> Peers::AwaitTerms(const Check& check) {
  {
    const auto deadline = Clock::now() + std::chrono::seconds(settings_.limits.stall_seconds());
    const auto settled = [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
      return std::ranges::all_of(std::span(peers_).first(settings_.group_size),
                                 [](const Peer& peer) { return !!peer.greeting; }) ||
             Clock::now() > deadline;
    };
    const absl::MutexLock lock(&mutex_);
    RETURN_IF_ERROR(Await(heard_, mutex_, settled, check));
  }
  return Terms();
}

absl::StatusOr<TrioTerms> Peers::Terms() const {
  std::vector<proto::Greeting> greetings(settings_.group_size);
  Capacity least{.running_jobs = INT64_MAX};
  const absl::MutexLock lock(&mutex_);
  for (const mpc::PartyId party : mpc::EveryParty(settings_.group_size)) {
    const std::optional<proto::Greeting>& heard = peers_[party].greeting;
    if (!heard) {
      return absl::UnavailableError(absl::StrCat("it has not heard from party ", party, ": ",
                                                 peers_[party].status.message()));
    }
    greetings[party] = *heard;
    least.memory_bytes = std::clamp<int64_t>(heard->memory_bytes(), 1, least.memory_bytes);
    least.running_jobs = std::clamp<int64_t>(heard->running_jobs(), 1, least.running_jobs);
  }
  const absl::StatusOr<uint32_t> protocol = AgreeOnProtocol(greetings);
  if (!protocol.ok()) return absl::UnavailableError(protocol.status().message());
  return TrioTerms{.protocol = *protocol,
                   .capacity = least,
                   .link = ChooseLink(greetings, peers_[mpc::OtherEvaluator(kLinkChooser)].meter),
                   .parties = settings_.group_size};
}

std::unique_ptr<PeerStream> Peers::Dial(mpc::PartyId peer, const std::string& job_id,
                                        const graph::LinkProfile& link) {
  return std::make_unique<DialedStream>(connections_[peer]->Channel(), peer, job_id,
                                        graph::LinkText(link));
}

absl::StatusOr<proto::Catalog> Peers::FetchCatalog(mpc::PartyId peer, const std::stop_token& stop) {
  absl::StatusOr<proto::Catalog> catalog =
      CallParty(*connections_[peer], &proto::Peer::Stub::GetCatalog, proto::CatalogRequest(), stop);
  if (catalog.ok()) return catalog;
  return absl::UnavailableError(
      absl::StrCat("its link to party ", peer, " failed: ", catalog.status().message()));
}

absl::Status ProbeParty(const Settings& settings) {
  proto::PinnedEndpoint self = settings.parties[settings.party];
  self.address = absl::StrReplaceAll(self.address, {{"0.0.0.0:", "127.0.0.1:"}, {"[::]", "[::1]"}});
  proto::Connection connection(settings.credentials, self);
  ASSIGN_OR_RETURN(
      const proto::StatusResponse status,
      CallParty(connection, &proto::Party::Stub::GetStatus, proto::StatusRequest(), {}));
  return status.problem().empty() ? absl::OkStatus() : absl::UnavailableError(status.problem());
}

}  // namespace tercet::server
