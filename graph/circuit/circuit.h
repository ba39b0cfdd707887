// A program being written. Moves secrets between forms, rings and scales, each at most once.
#pragma once

#include <span>

#include "absl/container/flat_hash_map.h"
#include "graph/circuit/secret.h"
#include "graph/program/held_bytes.h"
#include "graph/program/prices.h"
#include "graph/program/program.h"

namespace tercet::graph {

class Circuit {
 public:
  explicit Circuit(Watchdog watchdog = {}, const LinkProfile& link = {}, int parties = mpc::kTrio)
      : watchdog_(std::move(watchdog)), for_quartet_(parties == mpc::kQuartet) {
    if (!link.is_loopback()) prices_.emplace(link);
  }

  // Empty on the loopback, where no round is worth more bytes.
  const std::optional<Prices>& prices() const { return prices_; }

  // Whether FitToQuartet has to be able to take the program.
  bool for_quartet() const { return for_quartet_; }

  // Fails once the program is too long, or the watchdog says so. Cheap enough for every call.
  // `other_bytes` is the memory that the caller holds or is about to.
  absl::Status CheckLimits(int64_t other_bytes);

  Program& program() { return program_; }
  mpc::Form form(const Secret& x) const { return program_.slots[x.slot].form; }
  int64_t size(const Secret& x) const { return program_.slots[x.slot].size; }

  // Starts a phase, whose steps are charged to this entry of Program::origins.
  void set_origin(int origin) {
    origin_ = origin;
    ++phase_;
  }
  int origin() const { return origin_; }
  int phase() const { return phase_; }

  SlotId AddSlot(mpc::Form form, int64_t size);
  SlotId Emit(Operation operation, std::vector<SlotId> inputs, mpc::Form form, int64_t size);

  // Values that fit 62 bits at this scale.
  Secret Constant(std::span<const double> values, int scale);

  // x's masked or rounded form if one has been made, so that later readers see that rounding.
  Secret AsRounded(const Secret& x) const;
  // x as a sum at the scale that it would be rescaled to. Empty if it is masked, or has been.
  std::optional<Secret> RoundedSum(const Secret& x);
  // Masked and valid in `bits` (64 at most), or as a bit if that is 1.
  Secret Masked(const Secret& x, int bits = 1);
  // The same, but whoever reads x's narrow form does not wait for the wide one.
  Secret Extended(const Secret& x, int bits);
  // The widest ring that Masked can give x without a round for widening.
  int ReadyBits(const Secret& x) const;
  // Whether x is a sum that fills a word and has no bits to lose, as a gate leaves it.
  bool IsWideSum(const Secret& x) const;
  // The widest masked form of x that has been made.
  Secret Widest(const Secret& x);
  // Valid in `bits` once it is multiplied up to `scale`. Keeps its form if that is enough.
  Secret ValidAt(const Secret& x, int scale, int bits);
  // As an operand or a sum. Only a sum cannot become an operand without a message.
  Secret As(mpc::Form form, const Secret& x);
  // Masked, at exactly this scale. Dropping bits costs no message, and errs by up to 1.5 units.
  Secret AtScale(const Secret& x, int scale);

  // x times public integers, in the same ring. The caller sets the bound and scale.
  Secret Times(const Secret& x, mpc::View x_view, std::vector<mpc::Word> factors, mpc::View view);
  Secret Times(const Secret& x, mpc::Word factor);

 private:
  // A sum's rounded or masked form, or a masked value's wider ring.
  struct Conversion {
    SlotId slot;
    int shift;
    int bits;
    double bound_units;
  };

  static Secret Converted(const Conversion& conversion, Secret x);
  int RestShift(const Secret& x) const;
  Secret Settle(const Secret& x, int wanted_bits);
  // The last step is charged to the node that made the slot, not to whichever first needs it.
  void ChargeToProducerOf(SlotId slot);
  mpc::Rescale* RescaleBehind(SlotId slot);
  std::optional<SlotId> OpeningBehind(SlotId slot) const;
  Secret Widen(const Secret& x, int bits, bool may_delay);

  Program program_;
  Watchdog watchdog_;
  bool for_quartet_;
  std::optional<Prices> prices_;
  int64_t step_bytes_ = 0;
  int64_t polled_other_bytes_ = 0;
  int checks_ = 0;
  int origin_ = 0;
  int phase_ = 0;
  std::vector<int32_t> producers_;  // By slot: its step, or -1.
  absl::flat_hash_map<SlotId, Conversion> rounded_, settled_, widened_;
  // By a Rescale's result: the ring in which its sum would have been right. Not on the loopback.
  absl::flat_hash_map<SlotId, int> room_;
  absl::flat_hash_map<std::pair<SlotId, mpc::Form>, SlotId> converted_;
};

// Rounding adds some units to a bound, but not a bit to a wide value: there the format's promise
// gives up its last few units instead.
inline Secret WithRoundingError(Secret x, double units, int width) {
  constexpr int kWide = 16;
  x.bound += std::ldexp(units, -x.scale);
  if (width >= kWide) x.bound = std::min(x.bound, Encoding{x.scale, width}.limit());
  x.rounded = true;
  return x;
}

// The view that reads `size` elements in order, and the one that repeats the first.
inline mpc::View InOrder(int64_t size) { return {{size}, {1}}; }
inline mpc::View Repeated(int64_t size) { return {{size}, {0}}; }

}  // namespace tercet::graph
