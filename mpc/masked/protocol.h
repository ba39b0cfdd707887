// The interactive protocols. docs/security.md has each one's privacy argument.
//
// One that takes no round is a gate: it only deals, and leaves a sum in which the dealer's word is
// 0.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "mpc/masked/primitive.h"
#include "mpc/ring/layout.h"

namespace tercet::mpc {

class Party;

// One protocol in flight on one tensor. For each of its rounds, every party calls Send; then the
// evaluators flush and call Receive. After the last, every party calls Conclude. Many protocols
// share a round by all sending before any receives. Inputs must outlive the protocol.
class Protocol {
 public:
  virtual ~Protocol() = default;

  virtual void Send(Party& party, int round) = 0;
  virtual void Receive(Party& party, int round) = 0;
  // May deal, which nobody waits for, and may not send otherwise.
  virtual void Conclude(Party& /*party*/) {}

  // The memory that it holds between rounds, its result included.
  size_t bytes() const { return result_.bytes() + scratch_.size() * sizeof(Word); }
  Share TakeResult() { return std::move(result_); }

 protected:
  Protocol(Form form, size_t size, size_t scratch_words)
      : result_(Share::Uninitialized(form, size)), scratch_(scratch_words) {}

  Share result_;
  Words scratch_;
};

// What a protocol costs, exactly.
struct ProtocolCost {
  int64_t dealt_bytes = 0;    // From the dealer to party 2.
  int64_t swapped_bytes = 0;  // From each evaluator to the other.
  int rounds = 1;
  int64_t scratch_bytes = 0;
  int64_t published_bytes = 0;  // From the dealer to each evaluator.
  // An evaluator's computing beyond the handling of its bytes, in units of about an AES block's.
  int64_t work = 0;
  int64_t mirrored_bytes = 0;  // In a quartet, from party 1 to party 3.

  int64_t bytes() const {
    return dealt_bytes + mirrored_bytes + 2 * (swapped_bytes + published_bytes);
  }
  void AddTraffic(const ProtocolCost& other) {
    dealt_bytes += other.dealt_bytes;
    swapped_bytes += other.swapped_bytes;
    published_bytes += other.published_bytes;
    work += other.work;
    mirrored_bytes += other.mirrored_bytes;
  }
};

// A primitive that sends. `Cost` takes the size of its first input.
template <typename T>
concept Interactive = Primitive<T> && requires(const T& protocol, ShareInputs inputs) {
  { protocol.Cost(size_t{}) } -> std::same_as<ProtocolCost>;
  { protocol.Start(inputs) } -> std::same_as<std::unique_ptr<Protocol>>;
};

// A sum, valid in shift + bits <= 63 bits, to the masked sum / 2^shift: unbiased, within 1.5 units
// and with no wrap-around failure. Exact if the shift is 0, and then `bits` may be 64.
struct Rescale {
  int shift;
  int bits;
  // If above `bits`, the result is extended to this ring, for less than Extend would cost. That
  // needs it to be below 2^(bits - 2) in magnitude.
  int wide_bits = 0;
  // Whether the dealer's word is 0 and the shift too, so that there is nothing to deal.
  bool of_evaluators = false;

  static constexpr Forms kForms{.input = Form::kSum, .result = Form::kMasked, .by_element = true};
  bool IsWorkable() const {
    return IsRing(bits) && shift >= 0 && (shift == 0 || shift + bits <= kSumBits) &&
           wide_bits <= 64 && (!of_evaluators || (shift == 0 && wide_bits <= bits));
  }
  bool Plain(const WordCall& call) const;
  ProtocolCost Cost(size_t size) const;
  std::unique_ptr<Protocol> Start(ShareInputs inputs) const;
};

// The same masked value in a wider ring. Needs |x| < 2^(from_bits - 2).
struct Extend {
  int from_bits;
  int to_bits;

  static constexpr Forms kForms{.input = Form::kMasked, .by_element = true};
  bool IsWorkable() const { return from_bits >= 2 && from_bits < to_bits && IsRing(to_bits); }
  bool Plain(const WordCall& call) const;
  ProtocolCost Cost(size_t size) const;
  std::unique_ptr<Protocol> Start(ShareInputs inputs) const;
};

// A masked bit as the integer 0 or 1 in a wider ring.
struct Inject {
  int bits;

  static constexpr Forms kForms{.input = Form::kMasked, .by_element = true};
  bool IsWorkable() const { return IsRing(bits); }
  bool Plain(const WordCall& call) const;
  ProtocolCost Cost(size_t size) const;
  std::unique_ptr<Protocol> Start(ShareInputs inputs) const;
};

// How many rounds a sign may take to join its digits. Fewer cost more dealt bits.
enum class Joins : uint8_t { kInPairs, kTwo, kOne };
inline constexpr Joins kEveryJoins[] = {Joins::kInPairs, Joins::kTwo, Joins::kOne};

// The top one of the low `bits` (2 or more) of x + offset, as a masked bit.
struct IsNegative {
  int bits;
  int64_t offset = 0;
  bool negated = false;
  Joins joins = Joins::kInPairs;

  static constexpr Forms kForms{.input = Form::kMasked, .by_element = true};
  bool IsWorkable() const { return bits >= 2 && IsRing(bits); }
  bool Plain(const WordCall& call) const;
  ProtocolCost Cost(size_t size) const;
  std::unique_ptr<Protocol> Start(ShareInputs inputs) const;
};

// max(x, 0) exactly, from a sum to a sum, both valid in `bits`. The sign is the top one of the low
// `sign_bits` (2 to `bits`).
struct Rectify {
  int bits;
  int sign_bits;
  Joins joins = Joins::kInPairs;

  static constexpr Forms kForms{.input = Form::kSum, .by_element = true};
  bool IsWorkable() const { return sign_bits >= 2 && sign_bits <= bits && IsRing(bits); }
  bool Plain(const WordCall& call) const;
  ProtocolCost Cost(size_t size) const;
  std::unique_ptr<Protocol> Start(ShareInputs inputs) const;
};

// A masked bit, the first input, times the second, exactly.
struct Select {
  int bits;

  static constexpr Forms kForms{.inputs = 2, .input = Form::kMasked, .by_element = true};
  bool IsWorkable() const { return IsRing(bits); }
  bool Plain(const WordCall& call) const;
  ProtocolCost Cost(size_t size) const;
  std::unique_ptr<Protocol> Start(ShareInputs inputs) const;
};

// For each index in [0, slots), a row of `slots` zeros with a 1 at the index. The index must be
// valid in index_bits().
struct OneHot {
  int64_t slots;
  int bits;

  int index_bits() const;
  static constexpr Forms kForms{.input = Form::kMasked, .by_element = true};
  bool IsWorkable() const { return IsRing(bits); }
  bool Plain(const WordCall& call) const;
  ProtocolCost Cost(size_t indices) const;
  std::unique_ptr<Protocol> Start(ShareInputs inputs) const;
};

// A public piecewise polynomial of x, as a sum that is valid in `bits` <= kMaxBits. x is read as
// piece * 2^piece_bits + d * 2^piece_bits with |d| < 1, where the masks decide between the two
// pieces that fit. The result is that piece's polynomial in d, times 2^kPrecision.
struct Spline {
  static constexpr int kPrecision = 14;  // Fraction bits to which d's powers are rounded.
  static constexpr int kMaxBits = 64 - kPrecision;
  using Polynomial = std::array<int64_t, 4>;  // Lowest power first.

  // 64, 128 or 256 of them, by piece modulo their number.
  std::shared_ptr<const std::vector<Polynomial>> pieces;
  int degree;
  int piece_bits;
  int bits;

  // The bits of x that are read.
  int input_bits() const;
  static constexpr Forms kForms{.input = Form::kMasked, .result = Form::kSum, .by_element = true};
  bool IsWorkable() const {
    return piece_bits >= 0 && IsRing(input_bits()) && IsRing(bits - kPrecision);
  }
  bool Plain(const WordCall& call) const;
  ProtocolCost Cost(size_t size) const;
  std::unique_ptr<Protocol> Start(ShareInputs inputs) const;
};

// A gate: the product of a few masked values of one size, divided by 2^shift and valid in `bits`,
// whatever their own rings. The quotient is rounded up or down without bias, so a whole one is
// exact.
struct Multiply {
  enum class Kind : uint8_t {
    kNumber,  // Below 2^(bits - 2) in magnitude. With `bits` 1 it is a bit.
    kPublic,  // Made by ShareConstant.
    kIsZero,  // Counts as 1 if its low `bits` are 0, and as 0 otherwise.
  };
  struct Factor {
    Kind kind;
    int bits;
  };
  static constexpr int kMostFactors = 3;
  static constexpr int kMostIsZeroBits = 5;

  std::vector<Factor> factors;
  int shift;
  int bits;

  static constexpr Forms kForms{Forms::kAnyNumber, Form::kMasked, Form::kSum, false, true};
  bool IsWorkable() const;
  bool Plain(const WordCall& call) const;
  ProtocolCost Cost(size_t size) const;
  std::unique_ptr<Protocol> Start(ShareInputs inputs) const;
};

// A gate: a public piecewise cubic of a masked value that is valid in `input_bits`, valid in `bits`
// and rounded as in Multiply. Unlike a Spline's, its pieces have every size.
struct Tree {
  // Serves x = (offset + d) * 2^level for |d| < 1. Whether it does for a given x, the masks decide.
  struct Piece {
    int level;
    int64_t offset;
    // Among the level above, the piece that it is a half of, by m's bit at this level; or -1.
    std::array<int64_t, 2> parents;
    int terms;  // 0 if it is split further.
    Spline::Polynomial polynomial;
  };

  // By falling level from input_bits - 1, then by offset. Where none serves, the result is 0.
  std::shared_ptr<const std::vector<Piece>> pieces;
  int input_bits;
  int bits;
  int precision;  // Fraction bits of d's powers.
  int guard;      // Fraction bits of the coefficients.

  int ring() const { return bits + precision + guard; }
  static constexpr Forms kForms{.input = Form::kMasked, .result = Form::kSum, .by_element = true};
  bool IsWorkable() const { return IsRing(input_bits) && Fits(); }
  bool Fits() const { return IsRing(bits) && precision <= 60 && ring() <= 128; }
  bool Plain(const WordCall& call) const;
  ProtocolCost Cost(size_t size) const;
  std::unique_ptr<Protocol> Start(ShareInputs inputs) const;
};

// A Tree of the exact sum of squares of each run along an axis, which may pass 64 bits. The first
// input is below 2^(bits - 2) in magnitude. If `total_bits` is set, the second input has each run's
// sum, likewise, and the Tree takes length * (sum of squares) - sum^2.
struct TreeOfSquares {
  Axis axis;
  int bits;
  int total_bits;
  Tree tree;

  static constexpr Forms kForms{Forms::kAnyNumber, Form::kMasked, Form::kSum};
  bool IsWorkable() const {
    return bits >= 2 && IsRing(bits) && total_bits <= 64 && tree.input_bits <= 126 && tree.Fits();
  }
  bool Plain(const WordCall& call) const;
  ProtocolCost Cost(size_t size) const;
  std::unique_ptr<Protocol> Start(ShareInputs inputs) const;
};

}  // namespace tercet::mpc
