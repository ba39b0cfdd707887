// A model lowered for one set of input shapes: a list of primitive steps, and a plan for them.
#pragma once

#include <string>
#include <vector>

#include "graph/program/overflow_flag.h"
#include "graph/program/passed.h"
#include "graph/program/step.h"
#include "graph/tensor/encoding.h"
#include "mpc/masked/share.h"
#include "tercet/tensor.h"

namespace tercet::graph {

// A flat secret tensor that a step writes once.
struct Slot {
  mpc::Form form = mpc::Form::kMasked;
  int64_t size = 0;
  int parties = mpc::kTrio;

  int64_t bytes() const { return size * mpc::WordsPerElement(form, parties) * sizeof(mpc::Word); }
};

// An input, weight or output. Inputs and outputs are masked, and travel at `encoding.width` bits.
struct Port {
  std::string name;
  DataType type = DataType::kFloat32;
  Shape shape;
  Encoding encoding;
  SlotId slot = 0;
  // For an output that stays at the parties: the input whose next value it is.
  std::string state_of;
};

// The model node that a step came from.
struct Origin {
  std::string name;
  std::string op;
};

struct Cost {
  int64_t bytes = 0;  // Between parties, all links summed.
  int64_t rounds = 0;
};

// A byte sent takes about as long as this many multiply-adds.
inline constexpr double kMultiplyAddsPerByte = 15;

struct Action {
  enum Kind : uint8_t {
    kRun,    // Runs step `index`, or puts it in flight if it takes rounds.
    kRound,  // Advances every step in flight by one exchange.
    kFree,   // Frees slot `index`.
  };

  Kind kind;
  int32_t index;
};

struct Plan {
  std::vector<Action> actions;
  Cost cost;
  mpc::ProtocolCost traffic{.rounds = 0};  // Its bytes by kind, and its gates' work.
  // By origin. A shared round is counted for the first node in it, so these add up to `cost`.
  std::vector<Cost> origin_costs;
  std::vector<int64_t> origin_peak_bytes;
  int64_t peak_share_bytes = 0;
  int32_t peak_step = 0;      // The latest step that has run by then.
  int64_t multiply_adds = 0;  // At each party.
};

struct Program {
  int parties = mpc::kTrio;
  std::vector<Slot> slots;
  std::vector<Step> steps;  // Each reads only slots written before it.
  std::vector<Origin> origins;
  std::vector<Port> inputs;   // In the signature's order, state included; then kLostStateName.
  std::vector<Port> weights;  // In the graph's order.
  std::vector<Port> outputs;
  // What a part of a graph leaves for the next, with the slot of each secret.
  std::vector<std::pair<Passed, SlotId>> kept;
  // Unset where every value is proved to fit, or the model has no tests.
  std::optional<OverflowFlag> flag;
  Plan plan;
  // SHA-256 of all that decides what the parties compute and send.
  std::string digest;

  // How often each party takes each step.
  int runs() const { return parties == mpc::kQuartet ? 2 : 1; }

  // The slots that outlast the steps.
  std::vector<SlotId> Results() const {
    std::vector<SlotId> results;
    for (const Port& output : outputs) results.push_back(output.slot);
    for (const auto& [tensor, slot] : kept) {
      if (tensor.secret) results.push_back(slot);
    }
    if (flag) results.push_back(flag->slot);
    return results;
  }
};

// Weights are shared at this many bits, and held in this form.
inline constexpr int kWeightBits = 64;
constexpr mpc::Form WeightForm(int64_t elements) {
  return elements > 4096 ? mpc::Form::kOperand : mpc::Form::kMasked;
}

}  // namespace tercet::graph
