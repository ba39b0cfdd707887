#include "client/core/answers.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "client/core/overflows.h"
#include "graph/model/model.h"
#include "graph/program/overflow_flag.h"
#include "graph/tensor/shape.h"
#include "graph/tensor/tensor.h"
#include "mpc/base/status_macros.h"
#include "mpc/masked/sharing.h"

namespace tercet::client {
namespace {

absl::Status Mismatch() {
  return absl::InternalError("the evaluators' answers do not fit together");
}

absl::StatusOr<std::string> SuspectText(const proto::FlagDescription& flag, int suspect,
                                        const Report& report) {
  if (flag.node_withheld()) {
    return "a value overflowed somewhere in the joint job. The node is withheld from recipients, "
           "since it would tell of the suppliers' values; the model's owner can find it with "
           "`tercet check` on inputs like these";
  }
  const size_t node = flag.nodes(suspect);
  if (node >= report.nodes.size()) return Mismatch();
  const auto cause = static_cast<graph::Cause>(flag.causes(suspect));
  const std::string label =
      absl::StrCat("node '", report.nodes[node].name, "' (", report.nodes[node].op, ")");
  return graph::CauseText(cause, label) + "; " + graph::RemedyText(cause, flag.calibrated());
}

// The parties have put a marker in these rows.
absl::Status ClearRows(std::span<const RowOverflow> overflows, const Shape& shape,
                       std::span<int64_t> integers) {
  for (const RowOverflow& overflow : overflows) {
    if (overflow.row >= 0 && (shape.empty() || overflow.row >= shape[0])) return Mismatch();
    const size_t length = overflow.row < 0 ? integers.size() : integers.size() / shape[0];
    std::ranges::fill(integers.subspan(std::max<int64_t>(overflow.row, 0) * length, length), 0);
  }
  return absl::OkStatus();
}

// The rows that hold a value outside the format, as a model without a flag may give.
std::vector<RowOverflow> StrayRows(std::span<const int64_t> integers, int64_t rows,
                                   const graph::Encoding& encoding, DataType type,
                                   const std::string& what) {
  std::vector<RowOverflow> stray;
  const int64_t length = std::ssize(integers) / rows;
  for (int64_t row = 0; row < rows; ++row) {
    const absl::Status status =
        graph::Decode(integers.subspan(row * length, length), encoding, type, {length}, what)
            .status();
    if (!status.ok()) stray.push_back({row, absl::StrCat(status.message())});
  }
  return stray;
}

// Adds the next output to the result.
absl::Status TakeOutput(const proto::OutputDescription& output, int64_t independent_rows,
                        std::array<std::string_view, 2>& pieces, InferResult& result) {
  Shape shape(output.dims().begin(), output.dims().end());
  const graph::Encoding encoding = graph::FromProto(output.encoding());
  const std::optional<DataType> type = graph::DataTypeOf(output.type());
  if (!type || !graph::CheckShape(shape).ok() || encoding.width < 1 || encoding.width > 64) {
    return Mismatch();
  }
  const int64_t count = graph::ElementCount(shape);
  const size_t bytes = mpc::PackedBytes(count, encoding.width);
  if (pieces[0].size() < bytes || pieces[1].size() < bytes) return Mismatch();
  ASSIGN_OR_RETURN(
      std::vector<int64_t> integers,
      mpc::Combine(pieces[0].substr(0, bytes), pieces[1].substr(0, bytes), count, encoding.width));
  for (std::string_view& piece : pieces) piece.remove_prefix(bytes);
  RETURN_IF_ERROR(ClearRows(result.overflows, shape, integers));
  const std::string what = absl::StrCat("output '", output.name(), "'");
  absl::StatusOr<Tensor> tensor = graph::Decode(integers, encoding, *type, shape, what);
  if (!tensor.ok()) {
    std::vector<RowOverflow> stray = {{-1, absl::StrCat(tensor.status().message())}};
    if (independent_rows > 0 && !shape.empty() && shape[0] == independent_rows) {
      stray = StrayRows(integers, independent_rows, encoding, *type, what);
    }
    AddOverflows(stray, result);
    RETURN_IF_ERROR(ClearRows(stray, shape, integers));
    ASSIGN_OR_RETURN(tensor, graph::Decode(integers, encoding, *type, shape, what));
  }
  result.outputs.emplace_back(output.name(), *std::move(tensor));
  return absl::OkStatus();
}

absl::StatusOr<Report> MergeUsage(const Answers& answers) {
  const proto::Usage& leader = answers[kLeader].summary->usage();
  const int nodes = leader.node_names_size();
  if (leader.node_ops_size() != nodes || leader.node_seconds_size() != nodes ||
      leader.node_rounds_size() != nodes) {
    return Mismatch();
  }
  Report report{.rounds = leader.rounds()};
  for (int i = 0; i < nodes; ++i) {
    report.nodes.push_back({.name = leader.node_names(i),
                            .op = leader.node_ops(i),
                            .seconds = leader.node_seconds(i),
                            .rounds = leader.node_rounds(i)});
  }
  for (const Answer& answer : answers) {
    const proto::Usage& usage = answer.summary->usage();
    if (usage.node_bytes_sent_size() != nodes) return Mismatch();
    report.bytes += usage.bytes_sent();
    report.client_bytes += std::ssize(answer.pieces) + std::ssize(answer.flag_piece);
    report.peak_share_bytes = std::max(report.peak_share_bytes, usage.peak_share_bytes());
    for (int i = 0; i < nodes; ++i) report.nodes[i].bytes += usage.node_bytes_sent(i);
  }
  return report;
}

}  // namespace

absl::StatusOr<std::vector<RowOverflow>> ReadFlag(const Answers& answers, const Report& report) {
  const proto::FlagDescription& flag = answers[kLeader].summary->flag();
  const int64_t suspects = flag.nodes_size(), rows = flag.has_rows() ? flag.rows() : 1;
  if (flag.causes_size() != suspects || rows < 1 || rows > graph::kMaxElements) return Mismatch();
  ASSIGN_OR_RETURN(const std::vector<int64_t> bits,
                   mpc::Combine(FirstPieces(answers).flag_piece, SecondPieces(answers).flag_piece,
                                suspects * rows, 1));
  const std::vector<int> first = graph::FirstFailures(bits, suspects);
  std::vector<RowOverflow> overflows;
  for (int64_t row = 0; row < std::ssize(first); ++row) {
    if (first[row] < 0) continue;
    ASSIGN_OR_RETURN(std::string message, SuspectText(flag, first[row], report));
    overflows.push_back({flag.has_rows() ? row : -1, std::move(message)});
  }
  return overflows;
}

absl::StatusOr<InferResult> Reconstruct(const Answers& answers, int64_t independent_rows) {
  InferResult result{.session_steps = answers[kLeader].summary->session_steps()};
  ASSIGN_OR_RETURN(result.report, MergeUsage(answers));
  ASSIGN_OR_RETURN(result.overflows, ReadFlag(answers, result.report));
  std::array<std::string_view, 2> pieces = {FirstPieces(answers).pieces,
                                            SecondPieces(answers).pieces};
  for (const proto::OutputDescription& output : answers[kLeader].summary->outputs()) {
    RETURN_IF_ERROR(TakeOutput(output, independent_rows, pieces, result));
  }
  if (!pieces[0].empty() || !pieces[1].empty()) return Mismatch();
  return result;
}

}  // namespace tercet::client
