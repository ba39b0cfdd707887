// PeerStream over gRPC. Each stream has a completion queue of its own, which the job's thread
// polls, so that a frame passes through no other thread or queue of ours.
#pragma once

#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/server_context.h>

#include <deque>
#include <optional>

#include "server/peers/peer_stream.h"

namespace tercet::server {

inline constexpr char kJobMetadata[] = "tercet-job-bin";
inline constexpr char kLinkMetadata[] = "tercet-link";

class GrpcStream : public PeerStream {
 public:
  absl::Status Send(proto::PeerFrame frame, const Check& check) override;
  absl::StatusOr<proto::PeerFrame> Receive(const Check& check) override;
  absl::Status Poll() override;
  void ReadAhead(size_t bytes) override { read_ahead_ = bytes; }
  void LimitUnread(size_t bytes) override { most_unread_ = bytes; }
  void set_check_interval(std::chrono::microseconds interval) override {
    check_interval_ = interval;
  }

  grpc::CompletionQueue& queue() { return queue_; }

 protected:
  virtual void StartRead(grpc::ByteBuffer* buffer, void* tag) = 0;
  virtual void StartWrite(const grpc::ByteBuffer& buffer, void* tag) = 0;
  // No more frames will come. Sets `ended_`, now or through `finishing_`.
  virtual void OnReadFailed() = 0;
  virtual void OnFinished() = 0;

  void Read();
  absl::Status RunUntil(const std::function<bool()>& done, const Check& check);
  // Lets the operations in flight complete, once the call is over or cancelled.
  void Drain();
  // Why no more can be sent or received.
  absl::Status Gone() const;

  mpc::PartyId peer_ = 0;
  // Whether each operation is in flight. The flag's address is the operation's tag.
  bool reading_ = false;
  bool writing_ = false;
  bool finishing_ = false;
  std::optional<absl::Status> ended_;

 private:
  bool RunOne(gpr_timespec deadline);

  grpc::CompletionQueue queue_;
  grpc::ByteBuffer incoming_;
  std::deque<grpc::ByteBuffer> inbox_;
  size_t inbox_bytes_ = 0;
  size_t read_ahead_ = 0;
  size_t most_unread_ = SIZE_MAX;
  std::chrono::microseconds check_interval_ = kCheckInterval;
  bool read_failed_ = false;
  bool write_failed_ = false;
};

class DialedStream final : public GrpcStream {
 public:
  DialedStream(const std::shared_ptr<grpc::Channel>& channel, mpc::PartyId peer,
               const std::string& job_id, const std::string& link_text);
  ~DialedStream() override;

  absl::Status Close(const Check& check) override;

 private:
  void StartRead(grpc::ByteBuffer* buffer, void* tag) override { call_->Read(buffer, tag); }
  void StartWrite(const grpc::ByteBuffer& buffer, void* tag) override { call_->Write(buffer, tag); }
  void OnReadFailed() override;
  void OnFinished() override;

  grpc::ClientContext context_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> call_;
  grpc::Status status_;
};

class AcceptedStream final : public GrpcStream {
 public:
  using Call = grpc::ServerAsyncReaderWriter<grpc::ByteBuffer, grpc::ByteBuffer>;

  ~AcceptedStream() override;

  // For gRPC to fill in, before one of the two below.
  grpc::ServerContext& context() { return context_; }
  Call& call() { return call_; }

  void Accept(mpc::PartyId peer);
  void Refuse(const absl::Status& reason);

  std::string link_text() const override;
  absl::Status Close(const Check& check) override;

 private:
  void StartRead(grpc::ByteBuffer* buffer, void* tag) override { call_.Read(buffer, tag); }
  void StartWrite(const grpc::ByteBuffer& buffer, void* tag) override { call_.Write(buffer, tag); }
  void OnReadFailed() override;
  void OnFinished() override {}

  grpc::ServerContext context_;
  Call call_{&context_};
  bool open_ = false;
};

}  // namespace tercet::server
