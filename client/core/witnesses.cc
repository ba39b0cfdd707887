#include "client/core/witnesses.h"

#include "mpc/channel/failed_check.h"

namespace tercet::client {
namespace {

std::string KnownFields(const google::protobuf::Message& message) {
  const std::unique_ptr<google::protobuf::Message> known(message.New());
  known->CopyFrom(message);
  known->DiscardUnknownFields();
  return known->SerializeAsString();
}

// Without what each party measures for itself.
proto::InferSummary CommonPart(proto::InferSummary summary) {
  proto::Usage& usage = *summary.mutable_usage();
  usage.clear_bytes_sent();
  std::ranges::fill(*usage.mutable_node_seconds(), 0);
  std::ranges::fill(*usage.mutable_node_bytes_sent(), 0);
  return summary;
}

}  // namespace

bool SayTheSame(const google::protobuf::Message& a, const google::protobuf::Message& b) {
  return KnownFields(a) == KnownFields(b);
}

absl::Status CheckAnswersAgree(const Answers& answers) {
  if (answers.size() == mpc::kTrio) return absl::OkStatus();
  const std::string described = KnownFields(CommonPart(*answers[kDealer].summary));
  for (const PartyId party : mpc::AllButDealer(mpc::kQuartet)) {
    if (KnownFields(CommonPart(*answers[party].summary)) != described)
      return mpc::FailedCheck(mpc::Check::kDescriptions);
  }
  const auto same_pieces = [&](PartyId a, PartyId b) {
    return answers[a].pieces == answers[b].pieces && answers[a].flag_piece == answers[b].flag_piece;
  };
  const bool agree = same_pieces(mpc::kFirstEvaluator, mpc::kSecondEvaluator) &&
                     same_pieces(kDealer, mpc::kSecondDealer);
  return agree ? absl::OkStatus() : mpc::FailedCheck(mpc::Check::kPieces);
}

const proto::ModelDescription* CommonCopy(const Copies& copies, int witnesses) {
  for (const proto::ModelDescription* copy : copies) {
    const auto is_same = [&](const auto* other) { return other && SayTheSame(*copy, *other); };
    if (copy && std::ranges::count_if(copies, is_same) >= witnesses) return copy;
  }
  return nullptr;
}

bool DifferOnlyInVersion(const Copies& copies) {
  for (const proto::ModelDescription* a : copies) {
    for (const proto::ModelDescription* b : copies) {
      if (a && b && a->version() == b->version() && !SayTheSame(*a, *b)) return false;
    }
  }
  return true;
}

}  // namespace tercet::client
