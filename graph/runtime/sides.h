// What the executor does differently for a trio and for a quartet.
#pragma once

#include "graph/program/program.h"
#include "mpc/checked/party.h"

namespace tercet::graph {

struct TrioSide {
  using Party = mpc::Party;
  using Protocol = mpc::Protocol;
  using Call = step::ShareCall;
  template <typename T>
  static constexpr bool kLaunches = mpc::Interactive<T>;

  Call CallOn(mpc::ShareInputs inputs, mpc::Share& out, mpc::ThreadPool* threads) {
    return {party, inputs, out, threads};
  }
  bool receives() const { return !party.is_dealer(); }
  void FlushSwaps() {
    if (receives()) party.Flush();
  }
  void FlushDeals() {
    if (party.is_dealer()) party.Flush();
  }
  void Fail(const absl::Status& status) { party.Fail(status); }
  absl::Status Finish(const Program& /*program*/) { return party.Finish(); }
  std::string Release(const mpc::Share& x, int bits) {
    return receives() ? party.Release(x, bits) : "";
  }

  Party party;
};

struct QuartetSide {
  using Party = mpc::checked::Party;
  using Protocol = mpc::checked::Protocol;
  using Call = step::QuartetCall;
  template <typename T>
  static constexpr bool kLaunches = mpc::checked::Interactive<T>;

  Call CallOn(mpc::ShareInputs inputs, mpc::Share& out, mpc::ThreadPool* threads) const {
    return {party.id(), inputs, out, threads};
  }
  static bool receives() { return true; }
  void FlushSwaps() { party.FlushSwaps(); }
  void FlushDeals() { party.FlushDeals(); }
  void Fail(const absl::Status& status) { party.dealing().Fail(status); }
  // A program that sends and releases nothing, as a pass's cues mostly are, has nothing to check.
  absl::Status Finish(const Program& program) {
    const bool is_silent = program.plan.cost.bytes == 0 && program.outputs.empty() && !program.flag;
    return is_silent ? absl::OkStatus() : party.Verify();
  }
  std::string Release(const mpc::Share& x, int bits) { return party.Release(x, bits); }

  Party party;
};

}  // namespace tercet::graph
