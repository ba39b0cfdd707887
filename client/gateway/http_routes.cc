#include "client/gateway/http_routes.h"

#include "absl/strings/str_cat.h"
#include "client/files/cell.h"
#include "client/gateway/json_messages.h"
#include "mpc/base/status_macros.h"
#include "re2/re2.h"

namespace tercet::gateway {
namespace {

using Reply = absl::StatusOr<HttpBody>;

struct Asked {
  Service& service;
  const Call& call;
  const HttpBody& body;
  Service::Name name;
};

int HttpStatusOf(absl::StatusCode code) {
  // clang-format off
  switch (code) {
    case absl::StatusCode::kInvalidArgument: return 400;
    case absl::StatusCode::kPermissionDenied: return 403;
    case absl::StatusCode::kNotFound: return 404;
    case absl::StatusCode::kFailedPrecondition: return 409;
    // A failed check. Proxies and clients would silently retry a status from 500 up.
    case absl::StatusCode::kUnauthenticated: return 424;
    case absl::StatusCode::kResourceExhausted: return 429;
    case absl::StatusCode::kUnimplemented: return 501;
    case absl::StatusCode::kCancelled:
    case absl::StatusCode::kUnavailable: return 503;
    case absl::StatusCode::kDeadlineExceeded: return 504;
    default: return 500;
  }
  // clang-format on
}

HttpResponse Refusal(int status, const std::string& message) {
  return {status, JsonError(message)};
}

// The protocol says "no" with any status from 400 to 499.
Reply Verdict(const absl::Status& ready) {
  return ready.ok() ? Reply(HttpBody()) : absl::InvalidArgumentError(ready.message());
}

template <typename Message>
Reply AsJson(const absl::StatusOr<Message>& message) {
  return message.ok() ? Reply(JsonOf(*message)) : message.status();
}

Reply ConfigReply(const Asked& asked) {
  ASSIGN_OR_RETURN(const auto response, asked.service.Config(asked.call, asked.name));
  return JsonOf(response.config());
}

Reply IndexReply(const Asked& asked) {
  ASSIGN_OR_RETURN(const inference::IndexRequest request, IndexRequestOf(asked.body));
  return AsJson(asked.service.Index(asked.call, request.ready()));
}

Reply InferReply(const Asked& asked) {
  ASSIGN_OR_RETURN(Request request, RequestOf(asked.body));
  request.model = asked.name.name();
  request.version = asked.name.version();
  ASSIGN_OR_RETURN(const InferResult result, asked.service.Infer(asked.call, request));
  return ResponseTo(request, result);
}

Reply StatisticsReply(const Asked& a) { return AsJson(a.service.Counts(a.call, a.name)); }

Reply NoLoading(const Asked&) {
  return absl::UnimplementedError(
      "the gateway loads and unloads no models; their owner deploys and undeploys them");
}

struct Route {
  bool is_post;
  RE2 path;  // Its groups, if any, are a model's name and version.
  Reply (*reply)(const Asked&);
};

std::span<const Route> Routes() {
  static const std::string model = "/v2/models/([^/]+)(?:/versions/([^/]+))?";
  static const Route routes[] = {
      {false, "/v2/?", [](const Asked&) { return Reply(JsonOf(Service::About())); }},
      {false, "/v2/health/live", [](const Asked&) { return Reply(HttpBody()); }},
      {false, "/v2/health/ready", [](const Asked& a) { return Verdict(a.service.Ready(a.call)); }},
      {false, "/v2/models/stats", StatisticsReply},
      {false, model, [](const Asked& a) { return AsJson(a.service.Metadata(a.call, a.name)); }},
      {false, model + "/ready",
       [](const Asked& a) { return Verdict(a.service.Ready(a.call, a.name)); }},
      {false, model + "/config", ConfigReply},
      {false, model + "/stats", StatisticsReply},
      {true, model + "/infer", InferReply},
      {true, "/v2/repository/index", IndexReply},
      {true, "/v2/repository/models/[^/]+/(?:un)?load", NoLoading}};
  return routes;
}

HttpResponse Dispatch(Service& service, const Call& call, const HttpRequest& request) {
  for (const Route& route : Routes()) {
    Asked asked{service, call, request.body};
    const bool matches = route.path.NumberOfCapturingGroups() == 0
                             ? RE2::FullMatch(request.path, route.path)
                             : RE2::FullMatch(request.path, route.path, asked.name.mutable_name(),
                                              asked.name.mutable_version());
    if (!matches) continue;
    if (route.is_post != request.is_post) {
      return Refusal(405, route.is_post ? "use POST here" : "use GET here");
    }
    Reply reply = route.reply(asked);
    if (reply.ok()) return {.body = *std::move(reply)};
    return Refusal(HttpStatusOf(reply.status().code()), absl::StrCat(reply.status().message()));
  }
  return Refusal(404, absl::StrCat("the gateway has nothing at ", files::QuoteCell(request.path),
                                   "; inference is at /v2/models/NAME/infer"));
}

}  // namespace

HttpPort::Handlers RoutesTo(Service& service) {
  return {std::bind_front(Dispatch, std::ref(service)), Refusal};
}

}  // namespace tercet::gateway
