#include "server/rpc/server.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <thread>

#include "absl/strings/str_cat.h"
#include "proto/disk/file.h"
#include "proto/identity/names.h"
#include "proto/party.grpc.pb.h"
#include "server/limits/idle_memory.h"
#include "server/rpc/condition.h"
#include "server/rpc/metrics_server.h"
#include "server/rpc/party_service.h"
#include "server/rpc/peer_service.h"

namespace tercet::server {
namespace {

constexpr std::chrono::milliseconds kChoreInterval{200};
constexpr std::chrono::hours kSweepInterval{24};
// Beyond one for each call that is admitted: for heartbeats, status and refusals.
constexpr int kSpareThreads = 256;
// Threads that wait for calls. With fewer, each burst of calls would start and end threads.
constexpr int kIdleThreads = 8;

void Configure(grpc::ServerBuilder& builder, const proto::Limits& limits) {
  for (const auto& [name, value] : proto::TransportOptions()) {
    builder.AddChannelArgument(name, value);
  }
  builder.SetMaxReceiveMessageSize(4 * proto::kChunkBytes);
  // Shares do not compress, and a compressed message could be far larger than the limit above.
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_DEFLATE, false);
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_GZIP, false);
  builder.SetSyncServerOption(grpc::ServerBuilder::MAX_POLLERS, kIdleThreads);
  const int64_t calls = limits.running_jobs() + limits.waiting_jobs() + limits.waiting_joint_jobs();
  builder.SetResourceQuota(grpc::ResourceQuota().SetMaxThreads(
      static_cast<int>(std::min<int64_t>(calls + kSpareThreads, INT32_MAX))));
}

class GrpcServer : public Server {
 public:
  explicit GrpcServer(Settings settings) : party_(std::move(settings)) {}

  ~GrpcServer() override {
    if (!server_) return;
    listener_->Stop();
    for (std::jthread& thread : background_) thread.request_stop();
    server_->Shutdown(std::chrono::system_clock::now() + kChoreInterval);
    background_.clear();
    party_.switchboard.Clear();
    arrivals_->Shutdown();
    void* tag = nullptr;
    bool ok = false;
    while (arrivals_->Next(&tag, &ok)) {
    }
  }

  absl::Status Start() {
    const Settings& settings = party_.settings;
    RETURN_IF_ERROR(proto::MakeFolder(settings.data));
    ASSIGN_OR_RETURN(folder_lock_, LockFolder());
    ASSIGN_OR_RETURN(audit_, AuditLog::Open(settings.data / "audit.log"));
    RETURN_IF_ERROR(party_.store.Open());
    WarnOfLapsedCertificates();
    RETURN_IF_ERROR(Listen());
    background_.emplace_back([this] { peer_service_->AcceptLinks(*arrivals_); });
    if (!settings.metrics_listen.empty()) {
      ASSIGN_OR_RETURN(metrics_server_, MetricsServer::Start(settings.metrics_listen, [this] {
                         return party_.metrics.Page(
                             ReadingsOf(party_, *audit_, listener_->connections().counts()));
                       }));
    }

    background_.emplace_back([this](const std::stop_token& stop) { DoChores(stop); });
    for (const mpc::PartyId peer : mpc::EveryParty(party_.parties())) {
      if (peer == party_.index()) continue;
      background_.emplace_back([this, peer](const std::stop_token& stop) { Watch(peer, stop); });
    }
    return absl::OkStatus();
  }

  void ReloadIdentities(const absl::StatusOr<Settings>& settings) override {
    if (!settings.ok()) {
      const LogFields why = {{"error", std::string{settings.status().message()}}};
      audit_->Write("reload_refused", why);
      LogWarning("reload_refused", why);
      return;
    }
    const auto is_party = [](const auto& entry) { return entry.second.party.has_value(); };
    Callers callers = settings->callers;
    std::erase_if(callers, is_party);
    const LogFields fields = {{"certificates", std::ssize(callers)}};
    for (const auto& entry : party_.settings.callers) {
      if (is_party(entry)) callers[entry.first] = entry.second;
    }
    party_.roster.Replace(std::move(callers));
    WarnOfLapsedCertificates();
    audit_->Write("identities_reloaded", fields);
    LogInfo("identities_reloaded", fields);
  }

  void Drain() override {
    party_.admission.StartDraining();
    PublishHealth();
    const std::chrono::seconds patience(party_.limits().drain_seconds());
    if (!party_.admission.WaitUntilEmpty(patience)) LogWarning("drain_timed_out");
  }

 private:
  // Two parties in one folder would collect each other's uploads.
  absl::StatusOr<std::unique_ptr<proto::File>> LockFolder() const {
    ASSIGN_OR_RETURN(proto::File folder, proto::File::Open(party_.settings.data));
    if (!folder.TryLock()) {
      return absl::UnavailableError(
          absl::StrCat("another party is running on ", party_.settings.data.string()));
    }
    return std::make_unique<proto::File>(std::move(folder));
  }

  absl::Status Listen() {
    const int64_t connections = proto::AffordableConnections(party_.limits().connections());
    if (connections < party_.limits().connections()) {
      LogWarning("few_descriptors", {{"connections", connections}});
    }
    ASSIGN_OR_RETURN(listener_, proto::Listener::Open(party_.settings.listen, connections));
    const Gate& gate = gate_.emplace(party_.roster, *listener_);
    party_service_ = PartyService::Create(party_, gate, *audit_);
    peer_service_.emplace(party_, gate);

    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    grpc::ServerBuilder builder;
    Configure(builder, party_.limits());
    proto::Listener::Serve serve =
        proto::ServeWithGrpc(builder, gate.ServerCredentials(party_.settings.credentials),
                             proto::kPingTimeoutMilliseconds);
    builder.RegisterService(&party_service_->service());
    builder.RegisterService(&*peer_service_);
    arrivals_ = builder.AddCompletionQueue();
    server_ = builder.BuildAndStart();
    if (!server_) return absl::InternalError("gRPC could not start a server");
    PublishHealth();
    listener_->Start(std::move(serve));
    return absl::OkStatus();
  }

  void WarnOfLapsedCertificates() const {
    for (const Caller& caller : party_.roster.LockedOut()) {
      LogWarning("certificate_out_of_date", {{"who", caller.name},
                                             {"certificate", caller.fingerprint},
                                             {"error", caller.validity.Lapse().value_or("")}});
    }
  }

  void PublishHealth() {
    const absl::MutexLock lock(&health_mutex_);
    const bool ready = party_.Readiness().ok();
    if (std::exchange(published_ready_, ready) == ready) return;
    for (const char* service : {"", proto::Party::service_full_name()}) {
      server_->GetHealthCheckService()->SetServingStatus(service, ready);
    }
    LogInfo(ready ? "ready" : "not_ready");
  }

  void Watch(mpc::PartyId peer, const std::stop_token& stop) {
    std::string followed_tag;
    party_.peers.Watch(peer, stop, [&](const absl::StatusOr<proto::Greeting>& greeting) {
      PublishHealth();
      if (party_.parties() == mpc::kQuartet) return;  // No party takes a model on another's word.
      if (!greeting.ok() || (peer != mpc::kLeader && !party_.leads())) return;
      if (greeting->catalog_tag() == followed_tag && !party_.store.has_leftovers()) return;
      ModelDirectory& models = party_.models;
      const absl::Status caught_up =
          party_.leads() ? models.RecallFrom(peer, stop) : models.FollowLeader(stop);
      if (caught_up.ok()) followed_tag = greeting->catalog_tag();
    });
  }

  void DoChores(const std::stop_token& stop) {
    Clock::time_point next_sweep = Clock::now();
    IdleMemory memory;
    while (Sleep(kChoreInterval, stop)) {
      party_service_->CancelStalledCalls();
      party_.switchboard.Expire();
      party_.sessions.Expire();
      party_.plans.Expire();
      memory.Observe(party_.admission.load());
      PublishHealth();
      if (party_.decides() && party_.store.has_leftovers()) party_.store.CollectAbandoned();
      if (Clock::now() >= next_sweep) {
        party_.sessions.SweepMarkers();
        next_sweep += kSweepInterval;
      }
    }
  }

  PartyState party_;
  std::unique_ptr<proto::File> folder_lock_;
  std::unique_ptr<AuditLog> audit_;
  std::unique_ptr<proto::Listener> listener_;
  std::optional<Gate> gate_;
  std::unique_ptr<PartyService> party_service_;
  std::optional<PeerService> peer_service_;
  std::unique_ptr<grpc::ServerCompletionQueue> arrivals_;
  std::unique_ptr<grpc::Server> server_;
  absl::Mutex health_mutex_;
  std::optional<bool> published_ready_ ABSL_GUARDED_BY(health_mutex_);
  std::unique_ptr<MetricsServer> metrics_server_;
  std::vector<std::jthread> background_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Server>> Server::Start(Settings settings) {
  auto server = std::make_unique<GrpcServer>(std::move(settings));
  RETURN_IF_ERROR(server->Start());
  return server;
}

}  // namespace tercet::server
