// A quartet's job in this process, whose keys, shares and links a test can change.
#pragma once

#include "graph/circuit/circuit.h"
#include "graph/runtime/executor.h"
#include "tests/support/local_parties.h"

namespace tercet::testing {

// A program that is written step by step, on tensors of one size.
class Sketch {
 public:
  explicit Sketch(int64_t size) : size_(size) { circuit_.program().origins.resize(1); }

  graph::SlotId Input(int bits);
  // `times` as many elements, for a step that makes more.
  graph::SlotId Masked(graph::Operation step, std::vector<graph::SlotId> inputs, int times = 1);
  graph::SlotId Operand(graph::SlotId masked);
  graph::SlotId Sum(graph::Operation step, std::vector<graph::SlotId> inputs);
  graph::SlotId Product(graph::SlotId a, graph::SlotId b, int bits);
  graph::SlotId Constant(int64_t value);
  void Output(graph::SlotId slot, int bits);

  absl::StatusOr<graph::Program> ForQuartet();

 private:
  int64_t size_;
  graph::Circuit circuit_;
};

// Two inputs of 15 bits, through each of a quartet's protocols in each of its ways.
graph::Program EveryPrimitive(int64_t size);

using Integers = std::vector<int64_t>;

struct Ending {
  mpc::PerParty<absl::Status> statuses;
  mpc::PerParty<graph::JobResult> results;
  Transcript received;

  // As a client would have them: none unless all four released, and partners agree.
  std::optional<std::vector<Integers>> outputs;
};

// Stands between a party and its links.
class Detour : public mpc::Link {
 public:
  void Attach(mpc::Link& link) { link_ = &link; }

  absl::Status Send(mpc::PartyId to, std::string frame) override {
    return link_->Send(to, std::move(frame));
  }
  absl::StatusOr<std::string> Receive(mpc::PartyId from) override { return link_->Receive(from); }
  absl::Status Health() override { return link_->Health(); }

 private:
  mpc::Link* link_ = nullptr;
};

class StagedJob {
 public:
  StagedJob(const graph::Program& program, const std::vector<Integers>& inputs);

  // Other secrets under the very same seeds and keys, so only the masked values differ.
  StagedJob Plus(int64_t difference) const;
  void Redraw(mpc::KeyUse use);
  std::string TagOf(mpc::KeyUse log, std::string_view bytes) const;

  // The same every time.
  Ending Run(const mpc::PerParty<Detour*>& detours = {}) const;

 private:
  const graph::Program* program_;
  mpc::PerParty<mpc::GroupKeys> keys_ = QuartetKeys();
  mpc::PerParty<std::vector<graph::SharePtr>> inputs_;
};

}  // namespace tercet::testing
