#include "graph/circuit/gates.h"

namespace tercet::graph {
namespace {

using Kind = mpc::Multiply::Kind;

// Each term is rounded by itself, and results are taken to be within kRoundingUnits.
constexpr size_t kMostGateTerms = 2;
// What a product with a weight needs in the default format.
constexpr int kTypicalWideBits = 60;
constexpr int kTypicalNarrowBits = 40;

}  // namespace

mpc::Multiply Gates::Term::Gate() const {
  mpc::Multiply gate{.shift = std::max(shift, 0), .bits = std::min(64, 128 - shift)};
  for (const Factor& factor : factors) gate.factors.push_back({factor.kind, factor.x.bits});
  return gate;
}

std::optional<Gates::Draft> Gates::Alone(const Factor& given) {
  if (circuit_->form(given.x) == mpc::Form::kOperand) return std::nullopt;
  Factor factor = given;
  factor.x = circuit_->Masked(given.x);
  Secret result = factor.x;
  if (factor.kind == Kind::kIsZero) {
    factor.x.bits = std::ilogb(std::max(given.x.bound, 1.0)) + 1;
    result = {.bound = 1};
  } else if (!factor.x.is_bit() && factor.x.bits < factor.x.width()) {
    return std::nullopt;
  }
  Term term{{factor}};
  if (factor.kind == Kind::kIsZero || factor.x.is_bit()) term.only_in_phase = circuit_->phase();
  return Draft{{term}, result};
}

std::optional<Gates::Draft> Gates::Unfolded(const Factor& factor) const {
  const auto found = formulas_.find(factor.x.slot);
  const bool as_it_is = factor.view.in_order() && factor.view.size() == circuit_->size(factor.x);
  if (found == formulas_.end() || !as_it_is) return std::nullopt;
  for (const Term& term : found->second) {
    if (term.only_in_phase.value_or(circuit_->phase()) != circuit_->phase()) return std::nullopt;
  }
  return Draft{found->second, factor.x};
}

Gates::Draft Gates::Times(const Draft& a, const Draft& b) {
  Draft product{.result = {.scale = a.result.scale + b.result.scale,
                           .rounded = a.result.rounded || b.result.rounded,
                           .underflows = a.result.underflows || b.result.underflows}};
  for (const Term& left : a.terms) {
    for (const Term& right : b.terms) {
      Term& term = product.terms.emplace_back(left);
      term.factors.insert(term.factors.end(), right.factors.begin(), right.factors.end());
      term.shift += right.shift;
      term.negated ^= right.negated;
      if (right.only_in_phase) term.only_in_phase = right.only_in_phase;
    }
  }
  return product;
}

std::optional<Gates::Draft> Gates::Rounded(Draft draft, const Result& wanted) const {
  Secret& result = draft.result;
  int exact_scale = result.scale;
  for (const Term& term : draft.terms)
    exact_scale = std::max(exact_scale, result.scale + term.shift);
  const int scale = std::min(exact_scale, wanted.scale);
  result.bits = 64;
  result.bound = wanted.bound;
  for (Term& term : draft.terms) {
    term.shift += result.scale - scale;
    if (term.shift <= -64 || !term.Gate().IsWorkable()) return std::nullopt;
    // A gate rounds by its shares, so a quartet's two runs would differ.
    if (term.shift > 0 && circuit_->for_quartet()) return std::nullopt;
    result.bits = std::min(result.bits, term.Gate().bits);
    result.rounded |= term.shift > 0;
  }
  result.rest_scale = result.scale = scale;
  if (scale < exact_scale)
    result = WithRoundingError(result, static_cast<double>(draft.terms.size()), result.width());
  const int width = std::max(result.width(), WidthOf(wanted.ring_bound, scale));
  const bool fits = width <= std::min(result.bits, kRingBits);
  return fits && draft.terms.size() <= kMostGateTerms ? std::optional(draft) : std::nullopt;
}

double Gates::Seconds(const Formula& terms, int64_t size) const {
  double seconds = 0;
  for (const Term& term : terms) seconds += circuit_->prices()->Of(term.Gate(), size);
  return seconds;
}

double Gates::SecondsToWiden(const Secret& x, int bits) const {
  const int ready = circuit_->ReadyBits(x);
  if (ready >= bits || circuit_->form(x) == mpc::Form::kOperand) return 0;
  return circuit_->prices()->Of(mpc::Extend{ready, bits}, circuit_->size(x));
}

double Gates::SecondsToOpen(int64_t size, int rounds) const {
  return circuit_->prices()->Of(Effort{rounds, kTypicalWideBits, rounds > 1 ? kTypicalWideBits : 0},
                                size);
}

Secret Gates::Emit(const Draft& draft, int64_t size) {
  const auto emit = [&](Operation operation, std::vector<SlotId> inputs, mpc::Form form) {
    return circuit_->Emit(std::move(operation), std::move(inputs), form, size);
  };
  std::vector<SlotId> slots;
  std::vector<mpc::Word> weights;
  for (const Term& term : draft.terms) {
    std::vector<SlotId> inputs;
    for (const auto& [x, view, kind] : term.factors) {
      const bool as_it_is = view.in_order() && circuit_->size(x) == size;
      inputs.push_back(as_it_is ? x.slot : emit(step::Gather{view}, {x.slot}, mpc::Form::kMasked));
    }
    slots.push_back(emit(term.Gate(), std::move(inputs), mpc::Form::kSum));
    weights.push_back((term.negated ? ~mpc::Word{0} : 1) << std::max(-term.shift, 0));
  }
  Secret result = draft.result;
  result.slot = slots[0];
  if (slots.size() > 1) {
    result.slot = emit(step::Add{InOrder(size), InOrder(size), weights[0], weights[1]}, slots,
                       mpc::Form::kSum);
  } else if (weights[0] != 1) {
    result = circuit_->Times(result, weights[0]);
  }
  formulas_[result.slot] = draft.terms;
  return result;
}

std::optional<Secret> Gates::Product(std::span<const Factor> factors, const Result& result) {
  std::optional<Draft> product;
  for (const Factor& factor : factors) {
    const std::optional<Draft> next = Alone(factor);
    if (!next) return std::nullopt;
    product = product ? Times(*product, *next) : *next;
  }
  product = Rounded(*std::move(product), result);
  return product ? std::optional(Emit(*product, result.size)) : std::nullopt;
}

std::optional<Secret> Gates::ProductWithin(double seconds, const std::array<Factor, 2>& factors,
                                           const Result& result) {
  const std::optional<Draft> alone[] = {Alone(factors[0]), Alone(factors[1])};
  if (!alone[0] || !alone[1]) return std::nullopt;
  std::optional<Draft> best;
  const auto consider = [&](const Draft& a, const Draft& b, double saved) {
    std::optional<Draft> draft = Rounded(Times(a, b), result);
    if (!draft) return;
    const double own = Seconds(draft->terms, result.size) + SecondsToOpen(result.size, 1) - saved;
    if (own < std::exchange(seconds, std::min(seconds, own))) best = std::move(draft);
  };
  consider(*alone[0], *alone[1], 0);
  for (const int side : {0, 1}) {
    const std::optional<Draft> unfolded = Unfolded(factors[side]);
    if (!unfolded) continue;
    consider(*unfolded, *alone[1 - side],
             Seconds(unfolded->terms, result.size) +
                 circuit_->prices()->Of(Effort{1, kTypicalNarrowBits}, result.size));
  }
  return best ? std::optional(Emit(*best, result.size)) : std::nullopt;
}

Secret Gates::Refined(const Secret& x, int scale) {
  if (!in_use() || scale <= x.scale) return x;
  const int64_t size = circuit_->size(x);
  std::optional<Draft> draft = Unfolded({x, InOrder(size)});
  scale = std::min(scale, kRingBits - WidthOf(x.bound, 0));
  if (draft) draft = Rounded(*std::move(draft), {size, scale, x.bound, x.bound});
  if (!draft || draft->result.scale <= x.scale) return x;
  draft->result.bound = x.bound;
  return Emit(*draft, size);
}

Secret Gates::ReadyToJoin(const Secret& x, const Secret& sum, int needed_bits, int finest_scale) {
  const int scale = std::max(sum.scale, std::min(x.scale, finest_scale));
  const bool is_wide = circuit_->IsWideSum(sum);
  const bool has_bits = !x.is_bit() && x.bits + scale - x.scale >= (is_wide ? 64 : needed_bits);
  if (has_bits && (x.scale <= scale || !is_wide)) return x;
  const int64_t size = circuit_->size(x);
  std::optional<Draft> draft = Alone({x, InOrder(size)});
  if (draft)
    draft = Rounded(*std::move(draft), {size, is_wide ? scale : x.scale, x.bound, x.bound});
  if (!draft || Seconds(draft->terms, size) > circuit_->prices()->round()) return x;
  return Emit(*draft, size);
}

void Gates::NoteSum(const Secret& sum, const std::array<Secret, 2>& x, int sign) {
  if (!in_use()) return;
  Formula terms;
  for (const int side : {0, 1}) {
    const std::optional<Draft> part = Unfolded({x[side], InOrder(circuit_->size(sum))});
    if (!part) return;
    for (Term term : part->terms) {
      term.shift -= sum.scale - x[side].scale;
      term.negated ^= side == 1 && sign < 0;
      terms.push_back(std::move(term));
    }
  }
  if (terms.size() <= kMostGateTerms) formulas_[sum.slot] = std::move(terms);
}

}  // namespace tercet::graph
