#pragma once

#include <functional>
#include <memory>
#include <span>

#include "client/core/trio.h"

namespace tercet::client {

inline constexpr char kGetStatus[] = "/tercet.proto.Party/GetStatus";
inline constexpr char kListModels[] = "/tercet.proto.Party/ListModels";
inline constexpr char kDeploy[] = "/tercet.proto.Party/Deploy";
inline constexpr char kUndeploy[] = "/tercet.proto.Party/Undeploy";
inline constexpr char kInfer[] = "/tercet.proto.Party/Infer";
inline constexpr char kGenerate[] = "/tercet.proto.Party/Generate";
inline constexpr char kEndSession[] = "/tercet.proto.Party/EndSession";

// One method, called at some or all of the parties from a single thread. The first
// failure ends it everywhere, and so does destroying it.
class TrioCall {
 public:
  enum Position { kMore, kLast };

  // Gives the message that a party's next response is parsed into.
  using Handler = std::function<google::protobuf::Message&(PartyId party)>;
  // Called after each response is parsed.
  using Observer = std::function<void(PartyId party)>;

  TrioCall(Trio& trio, const char* method, const CallLimits& limits, Handler handler,
           Observer observer = {});
  ~TrioCall();

  const Trio& trio() const;
  // From now on, a call that ends with this code is no failure.
  void Tolerate(absl::StatusCode code);
  // Once all calls have ended with that code: what to tell the caller.
  absl::Status ToleratedStatus() const;
  // Before the first Send. A deadline that passed during a quartet's commit would leave its parties
  // apart, so only the waits before the commit keep to it.
  void ExpectCommit();

  // The first message to a party starts its call. Waits only for the message before.
  absl::Status Send(PartyId party, const google::protobuf::Message& request,
                    Position position = kMore);
  // A request with only `data`, which the parties' streams share without a copy.
  absl::Status SendData(std::span<const PartyId> parties, std::string data);

  // Tells the parties that decide: a trio's leader, or all of a quartet. All are told or none, and
  // after an error none was.
  absl::Status SendCommit(const google::protobuf::Message& request);
  // After that: the first of their failures.
  absl::Status FinishCommit();

  // Runs until `done`, which must come true by the time that all calls have succeeded.
  absl::Status Await(const std::function<bool()>& done);
  // Waits for all the calls. The error is the cause, not what it did to the other parties.
  absl::Status Finish();
  // Lets each call end by itself, whatever the others do, and even if the caller has stopped.
  PerParty<absl::Status> FinishEach();

 private:
  class Streams;

  std::unique_ptr<Streams> streams_;
};

}  // namespace tercet::client
