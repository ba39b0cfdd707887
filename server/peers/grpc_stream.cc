#include "server/peers/grpc_stream.h"

#include <grpcpp/channel.h>

#include "absl/strings/str_cat.h"
#include "mpc/base/status_macros.h"
#include "mpc/base/wipe.h"
#include "mpc/channel/failed_check.h"
#include "proto/rpc/transport.h"

namespace tercet::server {
namespace {

constexpr size_t kBytesToHoldAFrame = 256;

absl::Status Left(mpc::PartyId peer) {
  return absl::AbortedError(absl::StrCat("party ", peer, " left the job, or is cut off"));
}

gpr_timespec After(std::chrono::microseconds delay) {
  return gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC),
                      gpr_time_from_micros(delay.count(), GPR_TIMESPAN));
}

// Its bytes are wiped once gRPC has encrypted them.
grpc::ByteBuffer MessageWithKeys(proto::PeerFrame& frame) {
  const size_t size = frame.ByteSizeLong();
  char* bytes = new char[size];
  frame.SerializeWithCachedSizesToArray(reinterpret_cast<uint8_t*>(bytes));
  WipeKeys(frame);
  const grpc::Slice slice(bytes, size, [](void* start, size_t length) {
    mpc::Wipe({static_cast<char*>(start), length});
    delete[] static_cast<char*>(start);
  });
  return {&slice, 1};
}

grpc::ByteBuffer MessageOf(proto::PeerFrame frame) {
  if (frame.has_data()) return proto::DataMessage(std::move(*frame.mutable_data()));
  return CarriesKeys(frame) ? MessageWithKeys(frame) : proto::Serialize(frame);
}

// Where gRPC decrypted the message to. Nothing else reads those bytes.
void WipeReceived(const grpc::ByteBuffer& message) {
  std::vector<grpc::Slice> slices;
  if (!message.Dump(&slices).ok()) return;
  for (const grpc::Slice& slice : slices) {
    mpc::Wipe({reinterpret_cast<char*>(const_cast<uint8_t*>(slice.begin())), slice.size()});
  }
}

}  // namespace

void GrpcStream::Read() {
  if (reading_ || read_failed_) return;
  reading_ = true;
  StartRead(&incoming_, &reading_);
}

bool GrpcStream::RunOne(gpr_timespec deadline) {
  void* tag = nullptr;
  bool ok = false;
  if (queue_.AsyncNext(&tag, &ok, deadline) != grpc::CompletionQueue::GOT_EVENT) return false;
  *static_cast<bool*>(tag) = false;
  if (tag == &finishing_) {
    OnFinished();
  } else if (tag == &writing_) {
    write_failed_ |= !ok;
  } else if (ok) {
    inbox_bytes_ += incoming_.Length() + kBytesToHoldAFrame;
    inbox_.emplace_back().Swap(&incoming_);
  } else {
    read_failed_ = true;
    OnReadFailed();
  }
  return true;
}

absl::Status GrpcStream::RunUntil(const std::function<bool()>& done, const Check& check) {
  while (!done()) {
    if (inbox_bytes_ > most_unread_) return mpc::FailedCheck(mpc::Check::kFrames);
    // Past the read-ahead, flow control holds back a dealer until somebody waits for it.
    Read();
    if (!RunOne(After(check_interval_))) RETURN_IF_ERROR(check());
  }
  return absl::OkStatus();
}

absl::Status GrpcStream::Gone() const { return ended_->ok() ? Left(peer_) : *ended_; }

absl::Status GrpcStream::Send(proto::PeerFrame frame, const Check& check) {
  RETURN_IF_ERROR(RunUntil([&] { return ended_ || !(writing_ || write_failed_); }, check));
  if (ended_) return Gone();
  writing_ = true;
  StartWrite(MessageOf(std::move(frame)), &writing_);
  return absl::OkStatus();
}

absl::StatusOr<proto::PeerFrame> GrpcStream::Receive(const Check& check) {
  RETURN_IF_ERROR(RunUntil([&] { return !inbox_.empty() || ended_; }, check));
  if (inbox_.empty()) return Gone();
  proto::PeerFrame frame;
  grpc::ByteBuffer message = inbox_.front();  // The same bytes, since parsing lets go of them.
  const bool parsed = proto::Parse(message, frame);
  if (CarriesKeys(frame)) WipeReceived(inbox_.front());
  inbox_bytes_ -= inbox_.front().Length() + kBytesToHoldAFrame;
  inbox_.pop_front();
  return parsed ? std::move(frame) : proto::PeerFrame();
}

absl::Status GrpcStream::Poll() {
  do {
    if (inbox_.empty() || inbox_bytes_ < read_ahead_) Read();
  } while (RunOne(gpr_inf_past(GPR_CLOCK_MONOTONIC)));
  return ended_.value_or(absl::OkStatus());
}

void GrpcStream::Drain() {
  queue_.Shutdown();
  void* tag = nullptr;
  bool ok = false;
  while (queue_.Next(&tag, &ok)) {
  }
}

DialedStream::DialedStream(const std::shared_ptr<grpc::Channel>& channel, mpc::PartyId peer,
                           const std::string& job_id, const std::string& link_text) {
  peer_ = peer;
  context_.AddMetadata(kLinkMetadata, link_text);
  context_.AddMetadata(kJobMetadata, job_id);
  call_ = grpc::GenericStub(channel).PrepareCall(&context_, "/tercet.proto.Peer/Link", &queue());
  writing_ = true;
  call_->StartCall(&writing_);
}

DialedStream::~DialedStream() {
  if (!ended_) context_.TryCancel();
  Drain();
}

void DialedStream::OnReadFailed() {
  finishing_ = true;
  call_->Finish(&status_, &finishing_);
}

void DialedStream::OnFinished() {
  if (status_.ok()) {
    ended_ = absl::OkStatus();
  } else if (status_.error_code() == grpc::CANCELLED) {
    ended_ = Left(peer_);
  } else {
    ended_ = absl::UnavailableError(
        absl::StrCat("its link to party ", peer_, " failed: ", status_.error_message()));
  }
}

absl::Status DialedStream::Close(const Check& check) {
  RETURN_IF_ERROR(RunUntil([&] { return ended_.has_value(); }, check));
  return *ended_;
}

AcceptedStream::~AcceptedStream() {
  if (open_) context_.TryCancel();
  Drain();
}

void AcceptedStream::Accept(mpc::PartyId peer) {
  peer_ = peer;
  open_ = true;
}

void AcceptedStream::Refuse(const absl::Status& reason) {
  call_.Finish(proto::ToGrpc(reason), &finishing_);
}

std::string AcceptedStream::link_text() const {
  const auto& metadata = context_.client_metadata();
  const auto named = metadata.find(kLinkMetadata);
  return named == metadata.end() ? "" : std::string(named->second.data(), named->second.size());
}

// The caller never closes its half, so this can only be a cancellation or a lost connection.
void AcceptedStream::OnReadFailed() { ended_ = Left(peer_); }

absl::Status AcceptedStream::Close(const Check& check) {
  RETURN_IF_ERROR(RunUntil([&] { return !writing_; }, check));
  if (ended_) return Gone();
  finishing_ = true;
  call_.Finish(grpc::Status::OK, &finishing_);
  RETURN_IF_ERROR(RunUntil([&] { return !finishing_; }, check));
  open_ = false;
  return absl::OkStatus();
}

}  // namespace tercet::server
