// The primitives that send nothing.
#pragma once

#include <memory>
#include <variant>
#include <vector>

#include "mpc/masked/primitive.h"
#include "mpc/ring/convolution.h"
#include "mpc/ring/layout.h"
#include "mpc/ring/matrix_product.h"

namespace tercet::mpc {
class Party;
}

namespace tercet::graph::step {

using Constants = std::shared_ptr<const std::vector<mpc::Word>>;
using Indices = std::shared_ptr<const std::vector<int64_t>>;

// One party's side of a local step. `out` has its form and size already.
struct ShareCall {
  mpc::Party& party;
  mpc::ShareInputs inputs;
  mpc::Share& out;
  mpc::ThreadPool* threads;
};

// The same in a quartet, where no local step draws.
struct QuartetCall {
  mpc::PartyId party;
  mpc::ShareInputs inputs;
  mpc::Share& out;
  mpc::ThreadPool* threads;
};

// A linear step runs its plain meaning on each component of the shares. Any other says how it runs.
template <typename T>
concept Linear = mpc::Primitive<T> && T::kLinear;
template <typename T>
concept Local = Linear<T> ||
    (mpc::Primitive<T>&& requires(const T& step, const ShareCall& call) { step.OnShares(call); });

#define TERCET_LINEAR_STEP(input_count)                      \
  static constexpr bool kLinear = true;                      \
  static constexpr mpc::Forms kForms{.inputs = input_count}; \
  bool IsWorkable() const { return true; }                   \
  bool Plain(const mpc::WordCall& call) const

// These seven are the maps of mpc/ring/layout.h.
struct Gather {
  mpc::View view;
  TERCET_LINEAR_STEP(1);
};
struct Scatter {
  mpc::View view;
  TERCET_LINEAR_STEP(1);
};
struct Take {
  mpc::Axis axis;
  Indices indices;
  TERCET_LINEAR_STEP(1);
};
struct Spread {
  mpc::Axis axis;
  Indices indices;
  TERCET_LINEAR_STEP(1);
};
struct Concat {
  int64_t outer;
  TERCET_LINEAR_STEP(mpc::Forms::kAnyNumber);
};
struct Sum {
  mpc::Axis axis;
  TERCET_LINEAR_STEP(1);
};
struct CumSum {
  mpc::Axis axis;
  TERCET_LINEAR_STEP(1);
};

// a * a_factor + b * b_factor.
struct Add {
  mpc::View a, b;
  mpc::Word a_factor, b_factor;
  TERCET_LINEAR_STEP(2);
};

// x times public integers.
struct Scale {
  mpc::View x, factor;
  Constants factors;
  TERCET_LINEAR_STEP(1);
};

// The first input, with the second in place of the end of each of its `outer` runs. The executor
// makes no copy of a first input that it may write to.
struct Overwrite {
  int64_t outer;
  TERCET_LINEAR_STEP(2);
};

#undef TERCET_LINEAR_STEP

// Public integers, as a masked value whose masks are zero.
struct Constant {
  Constants values;

  static constexpr mpc::Forms kForms{.inputs = 0, .result = mpc::Form::kMasked};
  bool IsWorkable() const { return true; }
  bool Plain(const mpc::WordCall& call) const;
  void OnShares(const ShareCall& call) const;
  void OnShares(const QuartetCall& call) const;
};

// Masked to operand or sum, or operand to sum.
struct Convert {
  static constexpr mpc::Forms kForms{.converts = true, .by_element = true};
  bool IsWorkable() const { return true; }
  bool Plain(const mpc::WordCall& call) const;
  void OnShares(const ShareCall& call) const;
  void OnShares(const QuartetCall& call) const;
};

// A masked value that is valid in `bits`, divided by 2^shift to within 1.5 units.
struct ShiftDown {
  int shift;
  int bits;

  static constexpr mpc::Forms kForms{.input = mpc::Form::kMasked, .by_element = true};
  bool IsWorkable() const { return shift >= 1 && shift < bits && mpc::IsRing(bits); }
  bool Plain(const mpc::WordCall& call) const;
  void OnShares(const ShareCall& call) const;
};

// A sum divided by 2^shift, unbiased and within 1.5 units. It draws from the parties' streams.
struct ShiftSum {
  int shift;

  static constexpr mpc::Forms kForms{.input = mpc::Form::kSum, .by_element = true};
  bool IsWorkable() const { return shift >= 1 && shift < mpc::kSumBits; }
  bool Plain(const mpc::WordCall& call) const;
  void OnShares(const ShareCall& call) const;
};

struct Elementwise {
  mpc::View a, b;
};

// Two operands to a sum.
struct Product {
  std::variant<Elementwise, mpc::MatrixShape, mpc::ConvShape> kind;
  int bits = mpc::kSumBits;  // In which the sum has to be valid.

  static constexpr mpc::Forms kForms{2, mpc::Form::kOperand, mpc::Form::kSum};
  // The terms that each element of the result adds up.
  int64_t depth() const;
  bool IsWorkable() const { return true; }
  bool Plain(const mpc::WordCall& call) const;
  void OnShares(const ShareCall& call) const;
  void OnShares(const QuartetCall& call) const;
};

// ShiftDown, then the sums of the squares along an axis, in one pass. The shift may be 0.
struct SumOfSquares {
  mpc::Axis axis;
  int shift;
  int bits;

  static constexpr mpc::Forms kForms{1, mpc::Form::kMasked, mpc::Form::kSum};
  bool IsWorkable() const { return shift >= 0 && shift < bits && mpc::IsRing(bits); }
  bool Plain(const mpc::WordCall& call) const;
  void OnShares(const ShareCall& call) const;
  void OnShares(const QuartetCall& call) const;
};

}  // namespace tercet::graph::step
