#include "tests/support/run_program.h"

#include "graph/runtime/executor.h"
#include "mpc/base/status_macros.h"
#include "mpc/masked/sharing.h"

namespace tercet::testing {
namespace {

absl::StatusOr<Shares> Share(const graph::Program& program, const graph::Port& port,
                             const Tensor& tensor, int bits) {
  mpc::Words words(tensor.size());
  RETURN_IF_ERROR(graph::Encode(tensor.values(), port.encoding, port.name, words));
  return Split(words, bits, program.slots[port.slot].form, program.parties);
}

}  // namespace

absl::StatusOr<PrivateRun> RunProgram(const graph::Program& program,
                                      std::span<const Tensor> weights,
                                      std::span<const Tensor> inputs, Transcript* transcript) {
  std::vector<mpc::Share> weight_shares[mpc::kQuartet];
  std::vector<graph::SharePtr> input_shares[mpc::kQuartet];
  for (size_t i = 0; i < weights.size(); ++i) {
    ASSIGN_OR_RETURN(Shares shares,
                     Share(program, program.weights[i], weights[i], graph::kWeightBits));
    for (int id = 0; id < program.parties; ++id) weight_shares[id].push_back(std::move(shares[id]));
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    const graph::Port& port = program.inputs[i];
    ASSIGN_OR_RETURN(Shares shares, Share(program, port, inputs[i], port.encoding.width));
    for (int id = 0; id < program.parties; ++id) {
      input_shares[id].push_back(std::make_shared<const mpc::Share>(std::move(shares[id])));
    }
  }
  graph::JobResult results[mpc::kQuartet];
  const auto keys = TrioKeys();
  const auto group_keys = QuartetKeys();
  const auto execute = [&](int id, mpc::Link& link) -> absl::Status {
    const graph::JobContext context{id, keys[id], &link, {}, {}, {}, group_keys[id]};
    ASSIGN_OR_RETURN(results[id], graph::Execute(program, context, weight_shares[id],
                                                 std::move(input_shares[id])));
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(CauseOf(RunEach(program.parties, execute, transcript)));
  const bool is_trio = program.parties == mpc::kTrio;
  for (const auto& [a, b] : {std::pair{0, 3}, {1, 2}}) {
    if (is_trio ||
        (results[a].pieces == results[b].pieces && results[a].flag_piece == results[b].flag_piece))
      continue;
    return absl::InternalError("two copies of a piece differ");
  }
  const graph::JobResult& other = results[is_trio ? 2 : 0];

  PrivateRun run{.rounds = results[1].rounds};
  for (const graph::JobResult& result : results) {
    for (const int64_t sent : result.bytes_sent_to) run.bytes += sent;
    run.peak_share_bytes = std::max(run.peak_share_bytes, result.peak_share_bytes);
  }
  bool failed = false;
  if (const auto& flag = program.flag) {
    ASSIGN_OR_RETURN(const auto bits, mpc::Combine(results[1].flag_piece, other.flag_piece,
                                                   program.slots[flag->slot].size, 1));
    for (const int first : graph::FirstFailures(bits, flag->suspects.size())) {
      run.failures.push_back(first < 0 ? std::nullopt : std::optional(flag->suspects[first]));
      failed |= first >= 0;
    }
  }
  for (size_t i = 0; i < program.outputs.size(); ++i) {
    const graph::Port& port = program.outputs[i];
    if (!port.state_of.empty()) continue;
    ASSIGN_OR_RETURN(const std::vector<int64_t> integers,
                     mpc::Combine(results[1].pieces[i], other.pieces[i],
                                  program.slots[port.slot].size, port.encoding.width));
    run.integers[port.name] = integers;
    if (failed) continue;
    ASSIGN_OR_RETURN(run.outputs[port.name],
                     graph::Decode(integers, port.encoding, port.type, port.shape, port.name));
  }
  return run;
}

}  // namespace tercet::testing
