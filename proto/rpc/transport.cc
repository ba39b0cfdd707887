#include "proto/rpc/transport.h"

#include <google/protobuf/io/coded_stream.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/impl/codegen/proto_utils.h>
#include <grpcpp/security/credentials.h>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "proto/rpc/refusal.h"

namespace tercet::proto {
namespace {

// An empty google.rpc.Status but for its code, as the details of a status must be.
std::string AnswerMark(int code) { return {'\x08', static_cast<char>(code)}; }

constexpr size_t kMaxErrorBytes = 2000;  // Escaped, it must fit gRPC's 8 KiB of metadata.

}  // namespace

const std::vector<std::pair<std::string, int>>& TransportOptions() {
  static const std::vector<std::pair<std::string, int>> options = {
      // A frozen or cut-off peer is noticed within the sum of these two.
      {GRPC_ARG_KEEPALIVE_TIME_MS, 3000},
      {GRPC_ARG_KEEPALIVE_TIMEOUT_MS, kPingTimeoutMilliseconds},
      // Also between calls, or a NAT forgets the connection and the next call goes nowhere.
      {GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1},
      {GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0},
      {GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 1000},
      // Bandwidth probes would count as strikes while one side only listens.
      {GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0},
      {GRPC_ARG_ENABLE_CHANNELZ, 0},
  };
  return options;
}

std::shared_ptr<grpc::Channel> Connection::Channel() {
  const absl::MutexLock lock(&mutex_);
  if (channel_ && channel_->GetState(false) != GRPC_CHANNEL_TRANSIENT_FAILURE) return channel_;

  grpc::SslCredentialsOptions tls{.pem_private_key = own_.key_pem,
                                  .pem_cert_chain = own_.certificate.pem};
  for (const Certificate& pin : party_.certificates) tls.pem_root_certs += pin.pem;
  grpc::ChannelArguments arguments;
  for (const auto& [name, value] : TransportOptions()) arguments.SetInt(name, value);
  arguments.SetSslTargetNameOverride(kTlsName);
  arguments.SetMaxReceiveMessageSize(most_bytes_);
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, 9000);  // Also the handshake's deadline.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1);
  arguments.SetInt(GRPC_ARG_DNS_ARES_QUERY_TIMEOUT_MS, 5000);
  channel_ =
      grpc::CreateCustomChannel("dns:///" + party_.address, grpc::SslCredentials(tls), arguments);
  return channel_;
}

bool Connection::connected() {
  const absl::MutexLock lock(&mutex_);
  return channel_ && channel_->GetState(false) == GRPC_CHANNEL_READY;
}

void Connection::Reset() {
  const absl::MutexLock lock(&mutex_);
  channel_ = nullptr;
}

absl::Status Connection::CheckDates() const {
  if (const auto lapse = own_.certificate.validity.Lapse()) {
    return absl::PermissionDeniedError(absl::StrCat("the caller's own certificate ", *lapse,
                                                    "; make another with `tercet keygen`"));
  }
  std::optional<std::string> lapse;
  for (const Certificate& pin : party_.certificates) {
    lapse = pin.validity.Lapse();
    if (!lapse) break;
  }
  return lapse ? absl::UnavailableError("its certificate " + *lapse) : absl::OkStatus();
}

bool Connection::WasRefused(const grpc::Status& status) const {
  const std::string& text = status.error_message();
  const auto says = [&](const char* words) { return absl::StrContains(text, words); };
  return status.error_code() == grpc::UNAVAILABLE && says("failed to connect") &&
         (says("Socket closed") || says("reset by peer") || says("Broken pipe")) &&
         RefusesCertificate(party_, own_);
}

grpc::ByteBuffer DataMessage(std::string data) {
  uint8_t prefix[6] = {0x0A};  // Field 1, with a length.
  const uint8_t* end =
      google::protobuf::io::CodedOutputStream::WriteVarint32ToArray(data.size(), prefix + 1);
  auto* owned = new std::string(std::move(data));
  const grpc::Slice slices[] = {
      grpc::Slice(prefix, end - prefix),
      grpc::Slice(
          owned->data(), owned->size(), [](void* text) { delete static_cast<std::string*>(text); },
          owned)};
  return {slices, 2};
}

grpc::ByteBuffer Serialize(const google::protobuf::Message& message) {
  const grpc::Slice slice(message.SerializeAsString());
  return {&slice, 1};
}

bool Parse(grpc::ByteBuffer& buffer, google::protobuf::Message& message) {
  return grpc::SerializationTraits<google::protobuf::Message>::Deserialize(&buffer, &message).ok();
}

grpc::Status ToGrpc(const absl::Status& status) {
  if (status.ok()) return grpc::Status::OK;
  return {static_cast<grpc::StatusCode>(status.code()),
          std::string{status.message().substr(0, kMaxErrorBytes)}, AnswerMark(status.raw_code())};
}

absl::Status FromGrpc(const grpc::Status& status) {
  return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
}

bool IsAnswer(const grpc::Status& status) { return !status.error_details().empty(); }

}  // namespace tercet::proto
