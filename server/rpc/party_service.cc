#include "server/rpc/party_service.h"

#include <set>

#include "absl/strings/str_cat.h"
#include "mpc/channel/failed_check.h"
#include "proto/identity/names.h"
#include "proto/party.grpc.pb.h"
#include "server/jobs/deploy.h"
#include "server/jobs/end_session.h"
#include "server/jobs/generate.h"
#include "server/jobs/infer.h"
#include "server/rpc/condition.h"

namespace tercet::server {
namespace {

using grpc::ServerContext;

constexpr size_t kMaxLoggedErrorBytes = 1000;

absl::Status HealthOf(const ServerContext& context) {
  if (std::chrono::system_clock::now() >= context.deadline()) {
    return absl::DeadlineExceededError("the deadline passed");
  }
  return context.IsCancelled() ? absl::CancelledError("the caller has gone") : absl::OkStatus();
}

// gRPC's blocking reads and writes have no deadline of their own.
class StallWatch {
 public:
  explicit StallWatch(Clock::duration patience) : patience_(patience) {}

  absl::Status During(ServerContext& context, const std::function<bool()>& operation,
                      int stalls = 1) {
    const Entry entry = {Clock::now() + stalls * patience_, &context};
    {
      const absl::MutexLock lock(&mutex_);
      waiting_.insert(entry);
    }
    const bool done = operation();
    if (const absl::MutexLock lock(&mutex_); waiting_.erase(entry) == 0) {
      return absl::DeadlineExceededError("the caller stalled");
    }
    if (done) return absl::OkStatus();
    RETURN_IF_ERROR(HealthOf(context));
    return absl::CancelledError("the caller stopped short");
  }

  void CancelOverdue() {
    const absl::MutexLock lock(&mutex_);
    while (!waiting_.empty() && waiting_.begin()->first < Clock::now()) {
      waiting_.begin()->second->TryCancel();
      waiting_.erase(waiting_.begin());
    }
  }

 private:
  using Entry = std::pair<Clock::time_point, ServerContext*>;

  const Clock::duration patience_;
  absl::Mutex mutex_;
  std::set<Entry> waiting_ ABSL_GUARDED_BY(mutex_);
};

template <typename Request, typename Response>
class GrpcCall : public StreamCall<Request, Response> {
 public:
  using Stream = grpc::ServerReaderWriter<Response, Request>;

  GrpcCall(ServerContext& context, Stream& stream, StallWatch& stalls)
      : context_(context), stream_(stream), stalls_(stalls) {
    this->health = [&context] { return HealthOf(context); };
    const auto left = context.deadline() - std::chrono::system_clock::now();
    if (left < std::chrono::years(1)) this->deadline = Clock::now() + left;
  }

  absl::Status Read(Request& request) override {
    return stalls_.During(context_, [&] { return stream_.Read(&request); });
  }
  absl::Status ReadAfterPause(Request& request) override {
    return stalls_.During(
        context_, [&] { return stream_.Read(&request); }, kStallsInAPause);
  }
  absl::Status Write(const Response& response) override {
    return stalls_.During(context_, [&] { return stream_.Write(response); });
  }
  absl::Status WriteLast(const Response& response) override {
    // The status is sent unwatched, so only what flow control cannot hold up may ride with it.
    if (response.ByteSizeLong() > kUnwatchedBytes) return Write(response);
    stream_.WriteLast(response, {});
    return absl::OkStatus();
  }

 private:
  static constexpr size_t kUnwatchedBytes = 16 << 10;

  ServerContext& context_;
  Stream& stream_;
  StallWatch& stalls_;
};

enum class Needs { kAnyone, kOwnerOrClient, kOwner, kClient };

absl::Status CheckRole(const Caller& caller, Needs needs) {
  const bool allowed = needs == Needs::kAnyone || (caller.owner && needs != Needs::kClient) ||
                       (caller.client && needs != Needs::kOwner);
  if (allowed) return absl::OkStatus();
  return absl::PermissionDeniedError(absl::StrCat("'", caller.name, "' lacks the role ",
                                                  needs == Needs::kOwner ? "OWNER" : "CLIENT"));
}

class Handlers : public PartyService, public proto::Party::Service {
 public:
  Handlers(PartyState& party, const Gate& gate, AuditLog& audit)
      : party_(party),
        gate_(gate),
        audit_(audit),
        stalls_(std::chrono::seconds(party.limits().stall_seconds())) {}

  grpc::Service& service() override { return *this; }
  void CancelStalledCalls() override { stalls_.CancelOverdue(); }

  grpc::Status GetStatus(ServerContext* context, const proto::StatusRequest*,
                         proto::StatusResponse* response) override {
    return Serve(*context, "status", Needs::kAnyone, [&](const Caller&, LogFields&) {
      *response = StatusOf(party_);
      return absl::OkStatus();
    });
  }

  grpc::Status ListModels(ServerContext* context, const proto::ListModelsRequest* request,
                          proto::ListModelsResponse* response) override {
    return Serve(*context, "models", Needs::kOwnerOrClient, [&](const Caller& caller, LogFields&) {
      RETURN_IF_ERROR(CheckMode(proto::PartiesIn(*request)));
      ASSIGN_OR_RETURN(*response, party_.models.List(caller, request->name()));
      return absl::OkStatus();
    });
  }

  grpc::Status Deploy(
      ServerContext* context,
      grpc::ServerReaderWriter<proto::DeployResponse, proto::DeployRequest>* stream) override {
    return ServeStream(*context, *stream, "deploy", Needs::kOwner, ServeDeploy);
  }

  grpc::Status Undeploy(ServerContext* context, const proto::UndeployRequest* request,
                        proto::UndeployResponse*) override {
    return Serve(*context, "undeploy", Needs::kOwner, [&](const Caller& caller, LogFields& log) {
      RETURN_IF_ERROR(proto::CheckName("model", request->name()));
      log = {{"model", request->name()}};
      RETURN_IF_ERROR(CheckMode(proto::PartiesIn(*request)));
      return party_.models.Remove(caller, request->name());
    });
  }

  grpc::Status Infer(
      ServerContext* context,
      grpc::ServerReaderWriter<proto::InferResponse, proto::InferRequest>* stream) override {
    return ServeStream(*context, *stream, "infer", Needs::kClient, ServeInfer);
  }

  grpc::Status Generate(
      ServerContext* context,
      grpc::ServerReaderWriter<proto::InferResponse, proto::InferRequest>* stream) override {
    return ServeStream(*context, *stream, "generate", Needs::kClient, ServeGenerate);
  }

  grpc::Status EndSession(ServerContext* context, const proto::EndSessionRequest* request,
                          proto::EndSessionResponse* response) override {
    const auto end = [&](const Caller& caller, LogFields& log) {
      RETURN_IF_ERROR(proto::CheckName("model", request->model()));
      RETURN_IF_ERROR(proto::CheckLabel("session", request->session()));
      log = {{"model", request->model()}};
      RETURN_IF_ERROR(CheckMode(proto::PartiesIn(*request)));
      ASSIGN_OR_RETURN(const bool known, server::EndSession(party_, caller, *request,
                                                            [&] { return HealthOf(*context); }));
      response->set_unknown(!known);
      // A session may outlast its model.
      if (known || !party_.decides()) return absl::OkStatus();
      return party_.store.Find(request->model()).status();
    };
    return Serve(*context, "end_session", Needs::kClient, end);
  }

 private:
  absl::Status CheckMode(int callers_parties) const {
    if (callers_parties == party_.parties()) return absl::OkStatus();
    return absl::InvalidArgumentError(absl::StrCat("the client's config lists ", callers_parties,
                                                   " parties; check that it lists all ",
                                                   party_.parties(), " parties, in order"));
  }

  grpc::Status Serve(ServerContext& context, const char* action, Needs needs,
                     const std::function<absl::Status(const Caller&, LogFields&)>& handle) {
    const Clock::time_point start = Clock::now();
    const absl::StatusOr<Caller> caller = gate_.Identify(context);
    LogFields log;
    absl::Status status = caller.ok() ? CheckRole(*caller, needs) : caller.status();
    try {
      if (status.ok()) status = handle(*caller, log);
    } catch (const std::bad_alloc&) {
      status = absl::ResourceExhaustedError("out of memory");
    }
    // Looking is not logged, unless it is denied.
    const bool looks = needs == Needs::kAnyone || needs == Needs::kOwnerOrClient;
    if (looks && !absl::IsPermissionDenied(status)) return proto::ToGrpc(status);

    const double seconds = SecondsSince(start);
    party_.metrics.CountCall(action, status, seconds);
    log.insert(log.end(), {{"who", caller.ok() ? caller->name : ""},
                           {"certificate", caller.ok() ? caller->fingerprint : ""},
                           {"from", context.peer()},
                           {"outcome", OutcomeOf(status)},
                           {"seconds", seconds}});
    if (!status.ok()) {
      log.emplace_back("error", std::string{status.message().substr(0, kMaxLoggedErrorBytes)});
    }
    audit_.Write(action, log);
    if (mpc::IsFailedCheck(status)) party_.metrics.CountFailedCheck();
    (status.ok() ? LogInfo : LogWarning)(action, log);
    return proto::ToGrpc(status);
  }

  template <typename Request, typename Response>
  grpc::Status ServeStream(ServerContext& context,
                           grpc::ServerReaderWriter<Response, Request>& stream, const char* action,
                           Needs needs,
                           absl::Status (*serve)(PartyState&, StreamCall<Request, Response>&)) {
    return Serve(context, action, needs, [&](const Caller& caller, LogFields& log) {
      GrpcCall<Request, Response> call(context, stream, stalls_);
      call.caller = caller;
      absl::Status status = serve(party_, call);
      log = std::move(call.log);
      // A peer often notices first that the caller has gone.
      if (absl::IsAborted(status)) RETURN_IF_ERROR(HealthOf(context));
      return status;
    });
  }

  PartyState& party_;
  const Gate& gate_;
  AuditLog& audit_;
  StallWatch stalls_;
};

}  // namespace

std::unique_ptr<PartyService> PartyService::Create(PartyState& party, const Gate& gate,
                                                   AuditLog& audit) {
  return std::make_unique<Handlers>(party, gate, audit);
}

}  // namespace tercet::server
