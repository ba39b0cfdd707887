// Signs, by a trio's circuits. Run A compares m with the mask L, and run B compares ~L with ~m. So
// every digit is less, or equal, in both runs or in neither, and they remask the same bits.
#include "mpc/checked/halves.h"
#include "mpc/masked/shallow_sign.h"
#include "mpc/masked/sign_circuit.h"

namespace tercet::mpc::checked {
namespace {

// The rounds of one sign for each element. Its state is that of the run which this party evaluates,
// and then one more word for each that a round remasks. A dealer keeps nothing between rounds.
template <typename Circuit>
class SignRounds {
 public:
  using Layout = typename Circuit::Layout;

  static size_t StateWords(const Layout& layout, size_t size) {
    return layout.StateWords(size) + layout.MostOpenedPlanes() * PlaneWords(size);
  }

  SignRounds(const Layout& layout, size_t size, Word* state)
      : layout_(layout),
        state_(state),
        spare_(state + layout.StateWords(size)),
        dealing_state_(layout.StateWords(std::min(size, kSlice))) {}

  int last_round() const { return layout_.levels(); }

  // Before the first Send of a slice. The sign is that of the halves' sum plus the offset.
  template <typename Half>
  void CompareDigits(Party& party, size_t begin, size_t count, Half half, Word offset) {
    const Word added = party.is_evaluator() ? offset : ~Word{0};
    SliceBuffer values;
    ForEachLane(count, [=, out = values.data()](size_t i) { out[i] = ~(half(i) + added); });
    Dealt(count).CompareDigits(party.dealing(), values);
    ForEachLane(count, [=, out = values.data()](size_t i) { out[i] = half(i) + added; });
    Evaluated(begin, count).CompareDigits(party.evaluating(), values);
  }

  void Send(Party& party, size_t begin, size_t count, int round) {
    const Circuit circuit = Evaluated(begin, count);
    if (round < last_round()) circuit.Collect(round);
    const Slice bits = Remasked(begin, count, round);
    std::ranges::copy(bits.a, bits.c.begin());
    party.BeginRemask(bits, circuit.rows());
  }

  // Returns the remasked planes, which in the last round are the signs.
  Slice Receive(Party& party, size_t begin, size_t count, int round) {
    const Circuit circuit = Evaluated(begin, count), dealt = Dealt(count);
    const Slice bits = Remasked(begin, count, round);
    party.EndRemask(bits, circuit.rows());
    if (round == last_round()) return bits;
    std::ranges::copy(bits.a, dealt.opened(round).begin());
    std::ranges::copy(bits.b, dealt.masks(round).begin());
    dealt.DealLevel(party.dealing(), round);
    circuit.DealLevel(party.evaluating(), round);
    XorInto(bits.a, bits.b.data());
    circuit.JoinLevel(party.evaluating(), round);
    return bits;
  }

 private:
  Circuit Evaluated(size_t begin, size_t count) const { return {layout_, begin, count, state_}; }
  Circuit Dealt(size_t count) { return {layout_, 0, count, dealing_state_.data()}; }

  Slice Remasked(size_t begin, size_t count, int round) const {
    const Circuit circuit = Evaluated(begin, count);
    const bool is_last = round == last_round();
    const std::span a = is_last ? circuit.signs() : circuit.opened(round);
    return {a,
            {spare_ + layout_.MostOpenedPlanes() * PlaneWords(begin), a.size()},
            is_last ? circuit.spare() : circuit.masks(round)};
  }

  const Layout layout_;
  Word* const state_;
  Word* const spare_;
  Words dealing_state_;
};

template <typename Circuit>
class Comparing final : public Protocol {
 public:
  Comparing(const mpc::IsNegative& spec, const Share& x)
      : Protocol(Form::kMasked, x.size(),
                 SignRounds<Circuit>::StateWords({spec.bits, spec.joins}, x.size())),
        // Adding half the ring flips the sign.
        offset_(spec.offset + (Word{spec.negated} << (spec.bits - 1))),
        rounds_({spec.bits, spec.joins}, x.size(), scratch_.data()),
        x_(x) {}

  void Send(Party& party, int round) override {
    ForEachSlice(x_.size(), [&](size_t begin, size_t count) {
      const auto half = [a = &x_.first[begin], b = &x_.second[begin]](size_t i) {
        return -a[i] - b[i];
      };
      if (round == 0) rounds_.CompareDigits(party, begin, count, half, offset_);
      rounds_.Send(party, begin, count, round);
    });
  }

  void Receive(Party& party, int round) override {
    ForEachSlice(x_.size(), [&](size_t begin, size_t count) {
      const Slice signs = rounds_.Receive(party, begin, count, round), out(result_, begin, count);
      if (round < rounds_.last_round()) return;
      FromPlane(signs.a.data(), out.a);
      FromPlane(signs.b.data(), out.b);
      FromPlane(signs.c.data(), out.c);
    });
  }

 private:
  const Word offset_;
  SignRounds<Circuit> rounds_;
  const Share& x_;
};

// With p and p' the pairs' halves of [x >= 0], and H and H' theirs of x, the result is
//   p H  +  p' H'  +  p' (1 - 2p) H  +  p (1 - 2p') H'.
// Each pair knows one of the first two terms, and deals its factors of the other two.
template <typename Circuit>
class Rectifying final : public Protocol {
 public:
  static size_t StateWords(const Rectify& rectify, size_t size) {
    return SignRounds<Circuit>::StateWords({rectify.spec.sign_bits, rectify.spec.joins}, size) +
           (rectify.input == SumKind::kHalves ? 0 : size);
  }

  Rectifying(const Rectify& rectify, const Share& sum)
      : Protocol(Form::kSum, sum.size(), StateWords(rectify, sum.size())),
        spec_(rectify.spec),
        halving_rounds_(rectify.input == SumKind::kHalves ? 0 : 1),
        rounds_({spec_.sign_bits, spec_.joins}, sum.size(),
                scratch_.data() + halving_rounds_ * sum.size()),
        sum_(sum) {}

  void Send(Party& party, int round) override {
    const int level = round - halving_rounds_;
    ForEachSlice(sum_.size(), [&](size_t begin, size_t count) {
      if (level < 0) return BeginHalving(party, sum_, begin, Work(begin, count), spec_.bits);
      const auto half = [halves = Halves(begin)](size_t i) { return halves[i]; };
      if (level == 0)
        rounds_.CompareDigits(party, begin, count, half, Word{1} << (spec_.sign_bits - 1));
      rounds_.Send(party, begin, count, level);
    });
  }

  void Receive(Party& party, int round) override {
    const int level = round - halving_rounds_;
    ForEachSlice(sum_.size(), [&](size_t begin, size_t count) {
      if (level < 0) return EndHalving(party, &sum_.first[begin], Work(begin, count), spec_.bits);
      const Slice signs = rounds_.Receive(party, begin, count, level);
      if (level == rounds_.last_round()) Choose(party, begin, count, signs);
    });
  }

 private:
  Slice Work(size_t begin, size_t count) {
    return {result_.first.subspan(begin, count), scratch_.subspan(begin, count),
            result_.second.subspan(begin, count)};
  }
  const Word* Halves(size_t begin) const {
    return halving_rounds_ > 0 ? &scratch_[begin] : &sum_.first[begin];
  }

  void Choose(Party& party, size_t begin, size_t count, const Slice& signs) {
    SliceBuffer buffer;
    const std::span keeps = buffer.first(count), known = result_.first.subspan(begin, count),
                    own = result_.second.subspan(begin, count);
    XorInto(signs.a, signs.b.data());
    FromPlane(signs.a.data(), keeps);
    const Word* half = Halves(begin);
    ForEachLane(count, [=](size_t i) {
      known[i] = keeps[i];
      own[i] = NegatedIf(keeps[i], half[i]);
    });
    party.Deal(known, Additive{spec_.bits});
    party.Deal(own, Additive{spec_.bits});
    ForEachLane(count, [=, first = party.first_only()](size_t i) {
      const Word kept = half[i] & -keeps[i];
      own[i] = known[i] * NegatedIf(keeps[i], half[i]) + (own[i] & -keeps[i]) + (kept & first);
      known[i] = kept;
    });
  }

  const mpc::Rectify spec_;
  const int halving_rounds_;
  SignRounds<Circuit> rounds_;
  const Share& sum_;
};

size_t SignStateWords(int bits, Joins joins, size_t size) {
  return joins == Joins::kInPairs ? SignRounds<SignCircuit>::StateWords({bits, joins}, size)
                                  : SignRounds<ShallowSign>::StateWords({bits, joins}, size);
}

Tally TallyOfSign(int bits, Joins joins, size_t size) {
  return Tally(size)
      .Twice(mpc::IsNegative{.bits = bits, .joins = joins}.Cost(size))
      .Hold(SignStateWords(bits, joins, size));
}

}  // namespace

ProtocolCost IsNegative::Cost(size_t size) const {
  return TallyOfSign(spec.bits, spec.joins, size).cost();
}

std::unique_ptr<Protocol> IsNegative::Start(ShareInputs inputs) const {
  if (spec.joins == Joins::kInPairs)
    return std::make_unique<Comparing<SignCircuit>>(spec, *inputs[0]);
  return std::make_unique<Comparing<ShallowSign>>(spec, *inputs[0]);
}

ProtocolCost Rectify::Cost(size_t size) const {
  Tally tally = TallyOfSign(spec.sign_bits, spec.joins, size);
  if (input != SumKind::kHalves) tally.Remask(spec.bits).Hold(size);
  return tally.Deal(spec.bits, 2).cost();
}

std::unique_ptr<Protocol> Rectify::Start(ShareInputs inputs) const {
  if (spec.joins == Joins::kInPairs)
    return std::make_unique<Rectifying<SignCircuit>>(*this, *inputs[0]);
  return std::make_unique<Rectifying<ShallowSign>>(*this, *inputs[0]);
}

}  // namespace tercet::mpc::checked
