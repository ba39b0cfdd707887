// How clients and parties use gRPC.
#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "proto/disk/config_file.h"

namespace grpc {
class ByteBuffer;
class Channel;
class Status;
}  // namespace grpc

namespace tercet::proto {

// The `data` of one message. Parties refuse messages of more than four times this.
inline constexpr size_t kChunkBytes = 256 << 10;

// A connection whose ping gets no answer in this time is given up.
inline constexpr int kPingTimeoutMilliseconds = 7000;

// gRPC's options for both ends of every connection.
const std::vector<std::pair<std::string, int>>& TransportOptions();

// Mutual TLS to one party. Thread-safe.
class Connection {
 public:
  static constexpr int kAnySize = -1;

  // `most_bytes` is of one message from the party.
  Connection(Credentials own, PinnedEndpoint party, int most_bytes = kAnySize)
      : own_(std::move(own)), party_(std::move(party)), most_bytes_(most_bytes) {}

  const std::string& address() const { return party_.address; }

  // A channel that failed is replaced, so that a call after the party's return finds no backoff.
  std::shared_ptr<grpc::Channel> Channel();
  bool connected();
  // The next call connects afresh. Calls in progress go on.
  void Reset();
  // Fails, with the date, if our certificate or all of the party's are out of date.
  absl::Status CheckDates() const;
  // Whether a call failed so because the party does not list our certificate.
  bool WasRefused(const grpc::Status& status) const;

 private:
  const Credentials own_;
  const PinnedEndpoint party_;
  const int most_bytes_;
  absl::Mutex mutex_;
  std::shared_ptr<grpc::Channel> channel_ ABSL_GUARDED_BY(mutex_);
};

// A message whose only field is `bytes data = 1`, made without copying the data.
grpc::ByteBuffer DataMessage(std::string data);
grpc::ByteBuffer Serialize(const google::protobuf::Message& message);
// Empties the buffer.
bool Parse(grpc::ByteBuffer& buffer, google::protobuf::Message& message);

grpc::Status ToGrpc(const absl::Status& status);
absl::Status FromGrpc(const grpc::Status& status);
// Whether a party gave this status through ToGrpc, and not gRPC on its behalf.
bool IsAnswer(const grpc::Status& status);

}  // namespace tercet::proto
