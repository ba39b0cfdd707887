// Elementwise products by mpc::Multiply, where the rounds that they save outweigh what they deal.
//
// A gate reads narrow values and leaves a sum that one round masks in any ring. Its formula is
// remembered, so that a further factor joins the gate instead of waiting for that round.
#pragma once

#include "graph/circuit/circuit.h"

namespace tercet::graph {

class Gates {
 public:
  struct Factor {
    Secret x;
    mpc::View view;  // How the result's elements read it.
    mpc::Multiply::Kind kind = mpc::Multiply::Kind::kNumber;
  };
  // What the caller knows of a result.
  struct Result {
    int64_t size;
    int scale;  // At most.
    double bound;
    double ring_bound;  // What its ring must hold, for an overflow test.
  };

  explicit Gates(Circuit* circuit) : circuit_(circuit) {}

  bool in_use() const { return circuit_ != nullptr && circuit_->prices(); }

  // Empty if no ring holds it, or a factor is an operand.
  std::optional<Secret> Product(std::span<const Factor> factors, const Result& result);
  // The same, but also empty if it would take `seconds` or more to reach a wide masked form.
  std::optional<Secret> ProductWithin(double seconds, const std::array<Factor, 2>& factors,
                                      const Result& result);
  // What it takes to have x in this ring, beyond masking it at all.
  double SecondsToWiden(const Secret& x, int bits) const;
  // What it takes to mask a sum in a wide ring, if that needs `rounds`.
  double SecondsToOpen(int64_t size, int rounds) const;

  // x at a finer scale, if it is a gate's result and has lost bits. Otherwise x.
  Secret Refined(const Secret& x, int scale);
  // Readies a masked value to be added to a sum without narrowing it or taking a round.
  Secret ReadyToJoin(const Secret& x, const Secret& sum, int needed_bits, int finest_scale);
  // Remembers that sum = x[0] + sign * x[1].
  void NoteSum(const Secret& sum, const std::array<Secret, 2>& x, int sign);

 private:
  // In units: the factors' product, divided by 2^shift.
  struct Term {
    std::vector<Factor> factors;
    int shift = 0;
    bool negated = false;
    // Set for a choice, whose bit was computed from the very rounding of what it chooses. A memory
    // limit may have values computed again between phases, and rounded anew.
    std::optional<int> only_in_phase;

    mpc::Multiply Gate() const;
  };
  using Formula = std::vector<Term>;
  // A formula, and what is known of its result.
  struct Draft {
    Formula terms;
    Secret result;
  };

  // The factor as a formula of its own, or else as the one that made it.
  std::optional<Draft> Alone(const Factor& factor);
  std::optional<Draft> Unfolded(const Factor& factor) const;
  static Draft Times(const Draft& a, const Draft& b);
  std::optional<Draft> Rounded(Draft draft, const Result& result) const;
  double Seconds(const Formula& terms, int64_t size) const;
  Secret Emit(const Draft& draft, int64_t size);

  Circuit* circuit_;
  absl::flat_hash_map<SlotId, Formula> formulas_;
};

}  // namespace tercet::graph
