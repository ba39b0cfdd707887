// The vocabulary in which operators are written.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "graph/builder/promises.h"
#include "graph/builder/public_arithmetic.h"
#include "graph/builder/tape.h"
#include "graph/builder/value.h"
#include "graph/circuit/course.h"
#include "graph/circuit/fixed_point.h"
#include "mpc/ring/convolution.h"

namespace tercet::graph {

// What Builder::Table fits: a function that is smooth on [low, high].
struct Curve {
  std::function<double(double)> f;
  double low;
  double high;
  int scale = 16;           // Of the result, at most.
  double tolerance = 5e-5;  // Absolute, or relative where the result exceeds 1.
  // If set, x may be anything: f takes x / period, and repeats its course over [low, high] = [0,
  // 1].
  double period = 0;
  // Whether x is first multiplied by a small integer, so that its range fills the table's pieces.
  // That can save a degree, and reads three more of x's bits.
  bool stretched = false;
};

// Each call folds at once if its operands are public, and otherwise adds steps to a program, so
// the same operator code is the float reference and the private computation. The builder looks
// after number formats: a float result is tested to fit the current node's format, integers and
// booleans are exact, and products are rescaled only when something needs it, after any sums.
//
// Elementwise calls broadcast as NumPy does. A result is a float if an operand is, and otherwise
// has the first operand's type, with booleans counting as the integers 0 and 1. Axes may be
// negative. The first failure (mismatched shapes, a tensor over the size limit) is kept in
// status(); calls after it do no work and return placeholders.
class Builder {
 public:
  // Without a circuit, only public values can be computed on.
  Builder() = default;
  // Without `promises`, they go untested.
  explicit Builder(Circuit& circuit, Promises* promises = nullptr)
      : circuit_(&circuit), promises_(promises) {}

  bool ok() const { return status_.ok(); }
  const absl::Status& status() const { return status_; }
  // Records an InvalidArgument failure, and returns a placeholder.
  Value Fail(std::string_view message);

  // Public values.
  Value Scalar(double value, DataType type = DataType::kFloat32);
  Value Filled(const Shape& shape, double value, DataType type = DataType::kFloat32);
  // Calls `element` with each row-major index, once the shape has passed the size limit.
  Value Generate(const Shape& shape, DataType type, const std::function<double(int64_t)>& element);
  // f of each element of a public x.
  Value Map(const Value& x, DataType type, const std::function<double(double)>& f);
  Value Map(const Value& a, const Value& b, DataType type,
            const std::function<double(double, double)>& f);

  // Layout. These send nothing, and Reshape does not even copy.
  Value Reshape(const Value& x, const Shape& shape);
  // Element (i, j, ...) is x's flat element offset + i * strides[0] + j * strides[1] + ...
  Value View(const Value& x, const Shape& shape, const Shape& strides, int64_t offset);
  Value Transpose(const Value& x, const std::vector<int64_t>& permutation);
  Value Broadcast(const Value& x, const Shape& shape);
  // `count` elements along the axis from `start`; `step` may be negative.
  Value Slice(const Value& x, int axis, int64_t start, int64_t count, int64_t step = 1);
  // Picks along the axis by public indices. The index -1 gives zeros.
  Value Take(const Value& x, int axis, const std::vector<int64_t>& indices);
  // The adjoint of Take: adds x's entry i along the axis into entry indices[i] of `size` zeros.
  Value Spread(const Value& x, int axis, const std::vector<int64_t>& indices, int64_t size);
  Value Concat(std::span<const Value> parts, int axis);

  // Arithmetic.
  Value Add(const Value& a, const Value& b);
  Value Sub(const Value& a, const Value& b);
  Value Neg(const Value& x);
  Value Mul(const Value& a, const Value& b);
  // [..., m, k] by [..., k, n], with broadcast batch axes. Both need two axes at least.
  Value MatMul(const Value& a, const Value& b);
  // [..., m, k] by [..., n, k]. The faster of the two: a weight in this layout is never copied.
  Value MatMulTransposed(const Value& a, const Value& b);
  // [batch, channels, space...] by [filters, channels / groups, kernel...], in 1 to 3 dimensions.
  Value Conv(const Value& x, const Value& filters, const mpc::ConvWindow& window, int64_t groups);
  // Keeps the axis, with size 1.
  Value Sum(const Value& x, int axis);
  Value CumSum(const Value& x, int axis);

  // Comparisons and logic, giving booleans. Equal costs two comparisons.
  Value Less(const Value& a, const Value& b);
  Value Equal(const Value& a, const Value& b);
  Value Not(const Value& x);
  Value And(const Value& a, const Value& b);
  Value Or(const Value& a, const Value& b);
  Value Xor(const Value& a, const Value& b);

  // Choices. All are exact.
  Value Select(const Value& condition, const Value& if_true, const Value& if_false);
  Value Max(const Value& a, const Value& b);
  Value Min(const Value& a, const Value& b);
  // The elementwise maximum of what each tap's indices pick along the axis.
  Value MaxOfTaps(const Value& x, int axis, std::span<const std::vector<int64_t>> taps);
  Value Relu(const Value& x);
  Value Abs(const Value& x);
  // Clamps between public limits, which makes whatever follows narrower and cheaper.
  Value Clip(const Value& x, double low, double high);

  // Adds a last axis of `size` int64 zeros with a 1 at `index`, which must lie in [0, size).
  Value OneHot(const Value& index, int64_t size);
  // Exact, in x's type.
  Value Floor(const Value& x);
  // As ONNX's Cast: floats truncate towards zero, and all but 0 is true.
  Value Cast(const Value& x, DataType type);
  // States |x| <= bound, where mathematics guarantees it. Nothing tests this.
  Value Promise(const Value& x, double bound);
  // Raises the job's overflow flag for each row in which `where` holds.
  void Raise(const Value& where, Cause cause);
  void RaiseOutside(const Value& x, double low, double high, Cause cause);

  // The rest is for graph/math and for compiling, not for operators.

  Format format() const { return fixed_.format(); }
  void set_format(Format format) { fixed_.set_format(format); }
  // Public products use these threads, which must outlive the builder.
  void set_threads(mpc::ThreadPool* threads) { public_.set_threads(threads); }
  // The largest magnitude of the public float sums and products so far.
  double peak() const { return public_.peak(); }
  void set_peak(double peak) { public_.set_peak(peak); }
  // Says how many elements of public tensors are still alive.
  void set_held_elements(int64_t elements) { public_.set_held_elements(elements); }

  // Adds an input or weight to the program, and fills in the port's slot.
  Value BindInput(Port& port);
  Value BindWeight(Port& port, int index);
  // Brings x into the port's encoding, or chooses one if its width is 0, and fills in the rest.
  void Emit(const Value& x, Port& port);

  // For a part of a graph. A secret gets a slot, which is filled in.
  Value BindPassed(const Passed& tensor, SlotId& slot);
  Passed Pass(const std::string& name, const Value& x, SlotId& slot);
  // x as a cache holds it: ready for any product, at the format's scale.
  Value Cached(const Value& x);
  // Such a cache with `rows` in place of its last ones, along the axis before the last.
  Value WithLastRows(const Value& cache, const Value& rows);
  // Tests that no row along x's last axis is longer than this, unless that is proved.
  Value ConfineLengths(const Value& x, double length);

  // An attention whose scores have this shape. `attend` gives the result for some of its queries,
  // along the axis before the last. It is called for all at once, unless that would hold more than
  // `most_scores`; 0 is for no limit.
  Value ByQueries(const Shape& scores,
                  absl::FunctionRef<Value(int64_t first, int64_t count)> attend);
  // Those queries' part of x, which may also be one that serves them all.
  Value OfQueries(const Value& x, int64_t first, int64_t count);
  int64_t most_scores() const { return most_scores_; }
  void set_most_scores(int64_t most) { most_scores_ = most; }

  // Whether anything is tested in the current format.
  bool tests_overflow() const { return promises_ != nullptr && format().tested; }
  // The faults since the last call, with those of a node's integer outputs that leave their type.
  std::vector<Fault> TakeFaults(std::span<const Value> outputs);
  // Makes one fault, or all that have not been taken, part of the flag.
  void Count(const Fault& fault);
  void CountFaults();
  // Tests |x| <= limit, unless that is proved.
  Value Confine(const Value& x, double limit);
  // States that the magnitudes along x's last axis add up to `total` at most.
  static Value PromiseTotals(Value x, double total);
  // A public float rounded to its own type, as a node's result is in floating point.
  Value InOwnType(const Value& x);

  // The largest magnitude that x can have, masked positions aside.
  double Bound(const Value& x) const;
  // x at this scale, which may be negative. Sends nothing, and errs by up to 1.5 units.
  Value AtScale(const Value& x, int scale);
  // The same for a far coarser scale, where that error could carry x past the top of its format.
  Value Coarse(const Value& x, int scale);
  // Extends x's shares to this ring ahead of several uses.
  Value Widened(const Value& x, int bits);
  // a < b on the fixed-point values as they are. Less takes rounding noise for a tie.
  Value Below(const Value& a, const Value& b);
  // The curve at a secret x, in two rounds. Off the curve's range the result is bounded junk.
  Value Table(const Value& x, const Curve& curve);
  // levels[k] where the first k of the bits along axis 0 are set and the rest clear. Sends nothing
  // if the bits have been widened, and is exact if the levels are powers of two.
  Value Staircase(const Value& bits, std::span<const double> levels);
  Value PowerOfTwo(int exponent) { return Scalar(std::ldexp(1, exponent), DataType::kFloat64); }
  // x, whatever it holds at its masked positions.
  static Value WithoutMask(Value x);
  // Secret ordered floats as the int64 values that sort like them.
  static Value SortKey(Value x);

  // On the loopback, whether x is so large that a few bytes an element outweigh some rounds.
  bool saves_bytes(const Value& x) const { return !saves_rounds() && x.size() >= kManyElements; }
  static constexpr int64_t kManyElements = 1 << 14;

  // Fewer rounds for more bytes. Only for a slow link, and for secrets without a mask.
  bool saves_rounds() const { return circuit_ != nullptr && circuit_->prices() && ok(); }
  bool for_quartet() const { return circuit_ != nullptr && circuit_->for_quartet(); }
  // Whether trees may be. They round by the masks, so a quartet's two runs would differ.
  bool may_walk() const { return saves_rounds() && !for_quartet(); }
  // As Widened, but whoever reads x's narrow form does not wait for the wide one.
  Value Extended(const Value& x, int bits);
  // The product at this scale, in no round. Empty if it does not fit. The caller proves the bound.
  std::optional<Value> Gate(const Value& a, const Value& b, int scale, double bound);
  // The course at x, in no round. Empty unless that is quicker than the effort that it spares.
  std::optional<Value> Walk(const Value& x, const Course& course, const Effort& spared);
  // The course at the mean of x's squares along the axis, in one round. Given x's sum along it, at
  // the variance.
  std::optional<Value> WalkSquares(const Value& x, int axis, const std::optional<Value>& total,
                                   const Course& course, const Effort& spared);
  // Splits the axis into groups, and keeps of each member the entry at which team[0] is largest, or
  // smallest. Rounding decides ties. Empty where comparing neighbours is quicker.
  struct Contest {
    int axis;
    bool smallest = false;
    bool last_of_ties = false;
  };
  std::optional<std::vector<Value>> BestOfGroups(std::span<const Value> team,
                                                 const Contest& contest);
  // Whether values may be held to less than their format, by a test that counts as a screen.
  bool may_narrow() const { return tests_overflow() && promises_->may_narrow(); }
  // States how the rows of x's last axis came about, so that a matrix product may divide later.
  static Value AsQuotient(Value x, Value::Quotient quotient);

  // Gradients. From Watch on, each call on a value that depends on x is recorded.
  Value Watch(Value x) { return tape_.Watch(std::move(x)); }
  static Value Untracked(Value x) { return Tape::Untracked(std::move(x)); }
  // Records how `result` depends on `inputs`, in place of the calls that computed it.
  Value Derive(Value result, std::span<const Value> inputs, Pullback pullback);
  Value Derive(Value result, const Value& input, Pullback pullback) {
    return Derive(std::move(result), {&input, 1}, std::move(pullback));
  }
  // The gradient at the watched value, given that at `result`. Ends the recording. Calls
  // `visiting` with the circuit's origin of each call that it differentiates.
  Value Backpropagate(const Value& result, const Value& gradient,
                      const std::function<void(int origin)>& visiting);

 private:
  // False after a failure, or if the shape is over a limit.
  bool Admit(const Shape& shape, bool is_public);
  std::optional<Shape> AdmitBroadcast(const Value& a, const Value& b);
  std::optional<int> AdmitAxis(const Value& x, int axis);
  // False for a value that no arithmetic can take: a masked one, or ordered floats.
  bool AdmitNumbers(const Value& x);
  static Value Placeholder(const Shape& shape, DataType type);
  static Value MakeSecret(const Secret& secret, const Shape& shape, DataType type);
  Value MakePublic(std::vector<double> values, const Shape& shape, DataType type);
  template <typename F>
  Value Fold(const Value& a, const Value& b, DataType type, F f);
  double Limit(DataType type) const;
  Value Bind(Port& port, mpc::Form form, int bits);

  // How a result that is proved to stay within `reach` is held to its bound.
  struct Pledge {
    double reach;
    double bound;
    Cause cause;
    bool needs_exact_test = false;
    std::optional<Cover> cover;

    // The bound that the result's ring must hold.
    double ring_bound() const;
  };
  // A result's cover, from those of its operands times factors. Empty if it has none.
  using CoverOf = std::function<Cover(const Value& operand, double factor)>;
  using CoverRule = absl::FunctionRef<std::optional<Cover>(const CoverOf&)>;
  // Every bound that is not proved is promised here, before the result of that shape is made,
  // and the result then goes through Kept.
  Pledge Promised(double reach, double limit, DataType type, std::span<const Value> operands,
                  const Shape& shape, const CoverRule& rule);
  Value Kept(Value result, const Pledge& pledge);
  bool NeedsTest(double reach, double limit) const;
  void RaiseEach(const std::optional<std::vector<SlotId>>& failures, const Shape& shape,
                 Cause cause);
  static Value WithCover(Value x, Cover cover);
  // For a result whose every element is 0 or one of these secrets' elements.
  Value WithCoverOfAny(Value result, std::span<const Value> choices);

  // x as a secret. Public floats are rounded to `scale` at most, and fills become a mask.
  Value Lift(const Value& x, int scale);
  Value WithMask(Value x, const Value& where, double fill);

  // Applies a linear map, given for plaintext and as a step, whose results each sum `terms`.
  Value Linear(const Value& x, const Shape& shape, int64_t terms,
               const std::function<void(const double*, double*)>& fold,
               const std::function<Operation()>& operation);
  // Gives `result` x's mask, rearranged as x was.
  Value WithMaskMoved(Value result, const Value& x, const std::function<Value(const Value&)>& move);
  Value Scatter(const Value& x, const mpc::View& view, const Shape& shape);
  Value SumTo(Value gradient, const Shape& shape);
  Value ConcatSecrets(std::span<const Value> parts, const Shape& shape, int axis, DataType type);

  Value AddSigned(const Value& a, const Value& b, int sign);
  Value AddSecrets(const Value& a, const Value& b, int sign, const Shape& shape);
  Value WithEitherMask(Value sum, const Value& a, const Value& b);
  Value MulPublic(const Value& x, const Value& factor, const Shape& shape, DataType type);
  Value Product(const Value& a, const Value& b, step::Product product, const Shape& shape);
  void TestBeforeScaling(const Value& x, const Value& factor, const Pledge& pledge);
  Value MultiplySecrets(const std::array<Value, 2>& values, const step::Product& product,
                        const Shape& shape, DataType type);
  bool ScreensWithin(const std::array<Value, 2>& values, const SecretPair& factors,
                     const step::Product& product, double reach);
  std::optional<Value> MultiplyAtGate(const std::array<Value, 2>& values,
                                      const step::Product& product, const Shape& shape);
  Value MultiplyMatrices(const Value& a, const Value& b, bool transposed);
  std::optional<Value> DivideLate(const Value& a, const Value& b, bool transposed);
  Gates::Factor FactorOf(const Value& x, const Shape& shape);
  Value TreeResult(const Operation& operation, std::vector<SlotId> inputs, const Course& course,
                   int bits, const Shape& shape);
  Value ConvGradient(const Value& gradient, const Shape& input, const Value& filters,
                     const mpc::ConvWindow& window, int64_t groups);

  Value Compare(const Value& a, const Value& b, bool forgive_rounding);
  Value CompareSecrets(const Value& a, const Value& b, bool forgive_rounding, const Shape& shape);
  Value SelectSecret(const Value& condition, const Value& a, const Value& b, const Shape& shape);
  Value WithChosenMask(Value chosen, const Value& condition, const Value& a, const Value& b);
  Value Extreme(const Value& a, const Value& b, bool largest);
  std::optional<Secret> RoundedSum(const Value& x);

  Circuit* circuit_ = nullptr;
  Promises* promises_ = nullptr;
  uint64_t computed_types_ = 0;  // A bit for each integer type of a result since TakeFaults.
  int64_t most_scores_ = 0;
  absl::Status status_;
  PublicArithmetic public_{/*limited=*/circuit_ != nullptr};
  FixedPoint fixed_{circuit_};
  Tape tape_;
};

// Gives the builder another format until the end of the scope.
class ScopedFormat {
 public:
  ScopedFormat(Builder& builder, Format format) : builder_(builder), outer_(builder.format()) {
    builder.set_format(format);
  }
  ScopedFormat(const ScopedFormat&) = delete;
  ~ScopedFormat() { builder_.set_format(outer_); }

 private:
  Builder& builder_;
  Format outer_;
};

}  // namespace tercet::graph
