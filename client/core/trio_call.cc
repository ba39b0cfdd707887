#include "client/core/trio_call.h"

#include <grpcpp/channel.h>
#include <grpcpp/generic/generic_stub.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "mpc/channel/failed_check.h"

namespace tercet::client {
namespace {

constexpr std::chrono::milliseconds kCheckInterval{50};
// How long to wait for the cause, once a party has said that another left.
constexpr std::chrono::seconds kCauseWait{2};
// How long to wait for a failed check, which a cheat would hide behind an error that is retried.
// It is short enough for WithReconnect to mend a connection that broke while it was idle.
constexpr std::chrono::milliseconds kFailedCheckWait{500};
constexpr std::chrono::seconds kCommitWait{30};
// A quartet's parties all send as much, so one that is further ahead of the rest has to wait.
constexpr int64_t kLongestLead = 64 << 20;
// A generation keeps each message apart. A job's messages of progress come from party 1 alone.
constexpr int64_t kBytesToHoldAPass = 1024;

struct Stream {
  bool is_writable() const { return !status && !writing && !write_failed; }

  grpc::ClientContext context;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> call;
  grpc::ByteBuffer incoming;
  grpc::Status raw_status;
  std::optional<absl::Status> status;
  // Whether each operation is in flight. The flag's address is the operation's tag.
  bool reading = false;
  bool writing = false;
  bool finishing = false;
  bool write_failed = false;
  bool malformed = false;
  int64_t received = 0;
  bool paused = false;
};

bool IsRefusal(const absl::Status& status) {
  return absl::IsInvalidArgument(status) || absl::IsNotFound(status) ||
         absl::IsAlreadyExists(status);
}

absl::Status Explain(PartyId party, const proto::Connection& connection, const grpc::Status& raw) {
  absl::Status status = proto::FromGrpc(raw);
  if (status.ok()) return status;
  if (proto::IsAnswer(raw)) {
    if (mpc::IsFailedCheck(status)) return mpc::VettedCheck(status);
    if (IsRefusal(status)) return status;
    return {status.code(), absl::StrCat("party ", party, ": ", status.message())};
  }
  const std::string who = absl::StrCat("party ", party, " at ", connection.address());
  if (absl::IsUnavailable(status)) {
    const absl::Status dates = connection.CheckDates();
    if (!dates.ok()) return {dates.code(), absl::StrCat(who, ": ", dates.message())};
  }
  if (connection.WasRefused(raw)) {
    return absl::PermissionDeniedError(
        who + " refused this identity's certificate; ask its operator to list it");
  }
  if (absl::IsResourceExhausted(status)) {
    return {status.code(), absl::StrCat(who, " refused the call: ", status.message())};
  }
  if (absl::IsDeadlineExceeded(status)) return {status.code(), who + " did not answer in time"};
  if (absl::IsCancelled(status)) return absl::UnavailableError(who + " broke the call off");
  return absl::UnavailableError(absl::StrCat(who, " is unreachable: ", status.message()));
}

}  // namespace

class TrioCall::Streams {
 public:
  Streams(Trio& trio, const char* method, const CallLimits& limits, Handler handler,
          Observer observer)
      : trio_(trio),
        method_(method),
        limits_(limits),
        handler_(std::move(handler)),
        observer_(std::move(observer)) {}

  ~Streams() {
    for (Stream& stream : streams_) {
      if (stream.call && !stream.status) stream.context.TryCancel();
    }
    queue_.Shutdown();
    void* tag = nullptr;
    bool ok = false;
    while (queue_.Next(&tag, &ok)) {
    }
  }

  absl::Status Send(PartyId party, const grpc::ByteBuffer& message, Position position) {
    Stream& stream = streams_[party];
    const bool first = !stream.call;
    if (first) {
      Start(party);
    } else {
      RETURN_IF_ERROR(Await([&] { return stream.is_writable(); }));
    }
    Write(stream, message, position);
    if (first) Read(stream);
    return absl::OkStatus();
  }

  absl::Status SendCommit(const grpc::ByteBuffer& message) {
    RETURN_IF_ERROR(Await([&] {
      return std::ranges::all_of(deciders(),
                                 [&](PartyId id) { return streams_[id].is_writable(); });
    }));
    for (const PartyId party : deciders()) Write(streams_[party], message, kMore);
    return absl::OkStatus();
  }

  const Trio& trio() const { return trio_; }
  std::span<const PartyId> deciders() const {
    return trio_.is_quartet() ? trio_.members() : kOnlyLeader;
  }
  void Tolerate(absl::StatusCode code) { tolerated_ = code; }
  void ExpectCommit() { commits_at_quartet_ = trio_.is_quartet(); }

  absl::Status FinishCommit() {
    const Clock::time_point give_up = Clock::now() + kCommitWait;
    while (!AllEnded() && (!commits_at_quartet_ || Clock::now() < give_up)) RunOne();
    absl::Status first;
    for (const PartyId party : deciders()) {
      first.Update(Attributed(streams_[party].status.value_or(
          absl::DeadlineExceededError(absl::StrCat("party ", party, " did not confirm")))));
    }
    return first;
  }

  // Explain leaves the sender out of a refusal that any party would give. In a quartet that takes
  // two parties' word, or a cheat could pass its own text for the client's.
  absl::Status Attributed(const absl::Status& status) const {
    const auto gave_it = [&](const Stream& stream) { return stream.status == status; };
    if (!trio_.is_quartet() || !IsRefusal(status) || std::ranges::count_if(streams_, gave_it) != 1)
      return status;
    const auto party = std::ranges::find_if(streams_, gave_it) - streams_.begin();
    return {status.code(), absl::StrCat("party ", party, ": ", status.message())};
  }

  absl::Status LeadersStatus() const { return Attributed(*streams_[kLeader].status); }

  absl::Status Await(const std::function<bool()>& done) {
    while (!done() || failed_) {
      if (failed_) return Cause();
      if (AllEnded()) return Improper(absl::InternalError("the parties ended the call too soon"));
      RETURN_IF_ERROR(limits_.Check());
      RunOne();
    }
    return absl::OkStatus();
  }

  PerParty<absl::Status> FinishEach() {
    while (!AllEnded()) RunOne();
    PerParty<absl::Status> statuses;
    for (const PartyId party : trio_.members()) {
      statuses[party] = streams_[party].status.value_or(absl::OkStatus());
    }
    return statuses;
  }

  bool AllEnded() const {
    return std::ranges::all_of(streams_, [](const Stream& s) { return !s.call || s.status; });
  }

 private:
  void Start(PartyId party) {
    Stream& stream = streams_[party];
    if (limits_.deadline && !commits_at_quartet_) {
      stream.context.set_deadline(std::chrono::system_clock::now() +
                                  (*limits_.deadline - Clock::now()));
    }
    stream.context.set_initial_metadata_corked(true);  // It leaves with the first message.
    stream.call = grpc::GenericStub(trio_.connection(party).Channel())
                      .PrepareCall(&stream.context, method_, &queue_);
    stream.call->StartCall(nullptr);
  }

  static void Write(Stream& stream, const grpc::ByteBuffer& message, Position position) {
    grpc::WriteOptions options;
    if (position == kLast) options.set_last_message();
    stream.writing = true;
    stream.call->Write(message, options, &stream.writing);
  }

  // A quartet's error in place of this one, which no honest party causes.
  absl::Status Improper(absl::Status status) const {
    return trio_.is_quartet() ? mpc::FailedCheck(mpc::Check::kDescriptions) : std::move(status);
  }

  static void Read(Stream& stream) {
    stream.reading = true;
    stream.call->Read(&stream.incoming, &stream.reading);
  }

  void RunOne() {
    void* tag = nullptr;
    bool ok = false;
    const auto deadline = std::chrono::system_clock::now() + kCheckInterval;
    if (queue_.AsyncNext(&tag, &ok, deadline) != grpc::CompletionQueue::GOT_EVENT) return;
    *static_cast<bool*>(tag) = false;
    for (const PartyId party : trio_.members()) {
      Stream& stream = streams_[party];
      if (tag == &stream.writing) stream.write_failed |= !ok;
      if (tag == &stream.reading) OnRead(party, ok);
      if (tag == &stream.finishing) OnFinished(party);
    }
  }

  void OnRead(PartyId party, bool ok) {
    Stream& stream = streams_[party];
    if (!ok) {
      stream.finishing = true;
      return stream.call->Finish(&stream.raw_status, &stream.finishing);
    }
    stream.received += static_cast<int64_t>(stream.incoming.Length()) +
                       (method_ == kGenerate ? kBytesToHoldAPass : 0);
    if (handler_) stream.malformed |= !proto::Parse(stream.incoming, handler_(party));
    stream.paused = true;
    ResumeReading();
    if (observer_) observer_(party);
  }

  void ResumeReading() {
    for (Stream& stream : streams_) {
      if (!stream.paused) continue;
      bool leads = trio_.is_quartet(), others_ended = true;
      for (const Stream& other : streams_) {
        if (&other == &stream) continue;
        leads &= stream.received > other.received + kLongestLead;
        others_ended &= other.status.has_value();
      }
      if (leads && !others_ended) continue;
      if (leads) stream.context.TryCancel();
      stream.malformed |= leads;
      stream.paused = false;
      Read(stream);
    }
  }

  void OnFinished(PartyId party) {
    Stream& stream = streams_[party];
    stream.status = Explain(party, trio_.connection(party), stream.raw_status);
    if (stream.malformed) {
      stream.status =
          Improper(absl::InternalError(absl::StrCat("party ", party, "'s answer is malformed")));
    }
    failed_ |= HasFailed(stream);
    ResumeReading();
  }

  bool HasFailed(const Stream& stream) const {
    return stream.status && !stream.status->ok() && stream.status->code() != tolerated_;
  }

  absl::Status Cause() {
    absl::Status cause = FirstCause();
    const auto says_unavailable = [](const Stream& stream) {
      return stream.status && absl::IsUnavailable(*stream.status) &&
             proto::IsAnswer(stream.raw_status);
    };
    const Clock::time_point give_up =
        Clock::now() +
        (std::ranges::any_of(streams_, says_unavailable) ? kCauseWait : kFailedCheckWait);
    while (trio_.is_quartet()) {
      for (const Stream& stream : streams_) {
        if (stream.status && mpc::IsFailedCheck(*stream.status)) return *stream.status;
      }
      if (AllEnded() || Clock::now() > give_up || !limits_.Check().ok()) break;
      RunOne();
    }
    return Attributed(cause);
  }

  absl::Status FirstCause() {
    const Clock::time_point give_up = Clock::now() + kCauseWait;
    while (true) {
      std::string effects;
      for (const Stream& stream : streams_) {
        if (!HasFailed(stream)) continue;
        if (!proto::IsAnswer(stream.raw_status)) RETURN_IF_ERROR(limits_.Check());
        if (!absl::IsAborted(*stream.status)) return *stream.status;
        absl::StrAppend(&effects, effects.empty() ? "" : "; ", stream.status->message());
      }
      RETURN_IF_ERROR(limits_.Check());
      if (AllEnded() || Clock::now() > give_up) return absl::UnavailableError(effects);
      RunOne();
    }
  }

  Trio& trio_;
  const std::string method_;
  const CallLimits& limits_;
  const Handler handler_;
  const Observer observer_;
  grpc::CompletionQueue queue_;
  PerParty<Stream> streams_;
  absl::StatusCode tolerated_ = absl::StatusCode::kOk;
  bool commits_at_quartet_ = false;
  bool failed_ = false;
};

TrioCall::TrioCall(Trio& trio, const char* method, const CallLimits& limits, Handler handler,
                   Observer observer)
    : streams_(std::make_unique<Streams>(trio, method, limits, std::move(handler),
                                         std::move(observer))) {}

TrioCall::~TrioCall() = default;

absl::Status TrioCall::Send(PartyId party, const google::protobuf::Message& request,
                            Position position) {
  return streams_->Send(party, proto::Serialize(request), position);
}

absl::Status TrioCall::SendData(std::span<const PartyId> parties, std::string data) {
  const grpc::ByteBuffer message = proto::DataMessage(std::move(data));
  for (const PartyId party : parties) RETURN_IF_ERROR(streams_->Send(party, message, kMore));
  return absl::OkStatus();
}

const Trio& TrioCall::trio() const { return streams_->trio(); }

void TrioCall::Tolerate(absl::StatusCode code) { streams_->Tolerate(code); }

absl::Status TrioCall::SendCommit(const google::protobuf::Message& request) {
  return streams_->SendCommit(proto::Serialize(request));
}

absl::Status TrioCall::ToleratedStatus() const { return streams_->LeadersStatus(); }

void TrioCall::ExpectCommit() { streams_->ExpectCommit(); }

absl::Status TrioCall::FinishCommit() { return streams_->FinishCommit(); }

absl::Status TrioCall::Await(const std::function<bool()>& done) { return streams_->Await(done); }

absl::Status TrioCall::Finish() {
  return Await([&] { return streams_->AllEnded(); });
}

PerParty<absl::Status> TrioCall::FinishEach() { return streams_->FinishEach(); }

}  // namespace tercet::client
