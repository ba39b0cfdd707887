#pragma once

#include <array>
#include <functional>
#include <memory>
#include <span>

#include "graph/program/program.h"
#include "mpc/base/thread_pool.h"
#include "mpc/channel/group_keys.h"
#include "mpc/channel/link.h"

namespace tercet::graph {

struct JobContext {
  mpc::PartyId party = 0;
  // Fresh for every job: running twice under the same keys reuses pads.
  mpc::PairKeys keys;
  mpc::Link* link = nullptr;
  mpc::ThreadPool* threads = nullptr;
  // If set, called after each round with the share of the job that is done, from 0 to 1.
  std::function<void(double)> progress;
  // The inputs that step::Overwrite may change in place. Nothing else may be reading them.
  std::span<const std::shared_ptr<mpc::Share>> writable;
  // A quartet's, in place of `keys`, and as fresh.
  mpc::GroupKeys group_keys;
};

using SharePtr = std::shared_ptr<const mpc::Share>;

struct OriginUsage {
  double seconds = 0;
  int64_t bytes_sent = 0;
  int64_t rounds = 0;
};

// What one party measured, and its part of the results.
struct JobResult {
  // Both by Program::outputs. An output has a piece at each party but a trio's dealer, for the
  // client to pass to mpc::Combine, unless it is state: then it has a share at every party.
  std::vector<std::string> pieces;
  std::vector<SharePtr> state;
  // Likewise, a piece of the program's flag, at one bit an element.
  std::string flag_piece;
  // By Program::kept, and null for what is public.
  std::vector<SharePtr> kept;
  // The flag's last bit says whether anything failed.
  SharePtr flag;

  mpc::PerParty<int64_t> bytes_sent_to{};
  int64_t rounds = 0;
  int64_t peak_share_bytes = 0;
  std::vector<OriginUsage> origins;  // By Program::origins.
};

// Runs one party's side of the program. Shares are in the order of the program's ports, and are
// not written to unless they are `writable`. A new session may leave out kLostStateName. Fails if
// they do not match the ports, or with the link's error. A quartet returns nothing before its final
// check has passed.
absl::StatusOr<JobResult> Execute(const Program& program, const JobContext& context,
                                  std::span<const mpc::Share> weights,
                                  std::vector<SharePtr> inputs);

}  // namespace tercet::graph
