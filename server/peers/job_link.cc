#include "server/peers/job_link.h"

#include "absl/strings/str_cat.h"
#include "mpc/base/status_macros.h"
#include "mpc/channel/failed_check.h"

namespace tercet::server {
namespace {

// While the evaluators wait for each other, the dealer's link has time to carry what comes next.
constexpr size_t kReadAheadBytes = 32 << 20;
constexpr std::chrono::milliseconds kReadAheadInterval{2};

}  // namespace

std::vector<mpc::PartyId> JobLink::peers() const {
  std::vector<mpc::PartyId> others;
  for (const mpc::PartyId peer : mpc::EveryParty(parties())) {
    if (peer != party_) others.push_back(peer);
  }
  return others;
}

absl::Status JobLink::Unexpected(absl::Status status) const {
  return parties() == mpc::kQuartet ? mpc::FailedCheck(mpc::Check::kFrames) : std::move(status);
}

absl::Status JobLink::AdoptLink() {
  if (party_ == kLinkChooser) return absl::OkStatus();
  ASSIGN_OR_RETURN(const PeerStream* stream, StreamTo(kLinkChooser));
  const absl::StatusOr<graph::LinkProfile> link = graph::ParseLinkProfile(stream->link_text());
  if (!link.ok())
    return Unexpected(absl::InternalError(absl::StrCat("party ", kLinkChooser, " named no link")));
  terms_.link = *link;
  return absl::OkStatus();
}

absl::Status JobLink::ReadAhead() {
  if (terms_.link.is_loopback() || party_ == mpc::kDealer) return absl::OkStatus();
  ASSIGN_OR_RETURN(PeerStream * dealer,
                   StreamTo(mpc::IsEvaluator(party_) ? mpc::kDealer : mpc::kFirstEvaluator));
  dealer->ReadAhead(kReadAheadBytes);
  if (mpc::IsEvaluator(party_)) {
    ASSIGN_OR_RETURN(PeerStream * other, StreamTo(mpc::OtherEvaluator(party_)));
    other->set_check_interval(kReadAheadInterval);
  }
  poll_interval_ = kReadAheadInterval;
  next_poll_ = Clock::now();
  return absl::OkStatus();
}

absl::StatusOr<PeerStream*> JobLink::StreamTo(mpc::PartyId peer) {
  if (!streams_[peer]) {
    ASSIGN_OR_RETURN(streams_[peer], accept_(peer, health_));
  }
  if (parties() == mpc::kQuartet) streams_[peer]->LimitUnread(2 * kReadAheadBytes + most_swapped_);
  return streams_[peer].get();
}

absl::Status JobLink::CheckOthers(mpc::PartyId waited_on) {
  RETURN_IF_ERROR(client_health_());
  for (const mpc::PartyId peer : mpc::EveryParty(parties())) {
    if (peer != waited_on && streams_[peer]) RETURN_IF_ERROR(streams_[peer]->Poll());
  }
  return absl::OkStatus();
}

absl::Status JobLink::Health() {
  const Clock::time_point now = Clock::now();
  if (now < next_poll_) return absl::OkStatus();
  RETURN_IF_ERROR(CheckOthers(party_));
  next_poll_ = now + poll_interval_;
  return absl::OkStatus();
}

absl::Status JobLink::SendFrame(mpc::PartyId to, proto::PeerFrame frame) {
  ASSIGN_OR_RETURN(PeerStream * stream, StreamTo(to));
  return stream->Send(std::move(frame), [this, to] { return CheckOthers(to); });
}

absl::StatusOr<proto::PeerFrame> JobLink::NextFrame(mpc::PartyId from) {
  std::deque<std::string>& unread = unread_[from];
  proto::PeerFrame frame;
  if (unread.empty()) {
    ASSIGN_OR_RETURN(PeerStream * stream, StreamTo(from));
    ASSIGN_OR_RETURN(frame, stream->Receive([this, from] { return CheckOthers(from); }));
    if (frame.bundle().data().empty() || parties() == mpc::kQuartet) return frame;
    for (std::string& data : *frame.mutable_bundle()->mutable_data()) {
      unread.push_back(std::move(data));
    }
  }
  frame.set_data(std::move(unread.front()));
  unread.pop_front();
  return frame;
}

absl::StatusOr<proto::PeerFrame> JobLink::ReceiveFrame(mpc::PartyId from,
                                                       proto::PeerFrame::KindCase kind) {
  ASSIGN_OR_RETURN(proto::PeerFrame frame, NextFrame(from));
  if (frame.kind_case() == kind) return frame;
  if (frame.kind_case() == proto::PeerFrame::KIND_NOT_SET)
    return Unexpected(absl::InternalError(absl::StrCat("party ", from, " sent a malformed frame")));
  return Unexpected(absl::FailedPreconditionError(
      absl::StrCat("party ", from, " is out of step: it was sent another kind of job")));
}

absl::Status JobLink::Send(mpc::PartyId to, std::string frame) {
  bytes_sent_[to] += std::ssize(frame);
  if (unsent_[to]) {
    unsent_[to]->add_data(std::move(frame));
    return absl::OkStatus();
  }
  proto::PeerFrame message;
  message.set_data(std::move(frame));
  return SendFrame(to, std::move(message));
}

absl::StatusOr<std::string> JobLink::Receive(mpc::PartyId from) {
  ASSIGN_OR_RETURN(proto::PeerFrame frame, ReceiveFrame(from, proto::PeerFrame::kData));
  const size_t size = frame.data().size();
  if (size == 0 || size > mpc::kMaxFrameBytes) {
    return Unexpected(
        absl::InternalError(absl::StrCat("party ", from, " sent a frame of ", size, " bytes")));
  }
  bytes_received_[from] += static_cast<int64_t>(size);
  return std::move(*frame.mutable_data());
}

absl::Status JobLink::Close(mpc::PartyId peer) {
  if (unsent_[peer] && !unsent_[peer]->data().empty()) {
    proto::PeerFrame frame;
    frame.mutable_bundle()->Swap(&*unsent_[peer]);
    RETURN_IF_ERROR(SendFrame(peer, std::move(frame)));
  }
  const std::unique_ptr<PeerStream> stream = std::move(streams_[peer]);
  return stream ? stream->Close(client_health_) : absl::OkStatus();
}

// A caller waits for the other end to close, so each party first closes the calls that it took.
absl::Status JobLink::CloseAll() {
  for (const mpc::PartyId peer : kCallingOrder) RETURN_IF_ERROR(Close(peer));
  return absl::OkStatus();
}

}  // namespace tercet::server
