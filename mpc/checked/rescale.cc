// Dropping low bits, and from a sum to a masked value.
#include "mpc/checked/halves.h"
#include "mpc/masked/local.h"

namespace tercet::mpc::checked {
namespace {

class ShiftingSum final : public Protocol {
 public:
  ShiftingSum(const ShiftSum& spec, const Share& sum)
      : Protocol(Form::kSum, sum.size(), sum.size()), spec_(spec), sum_(sum) {}

  void Send(Party& party, int /*round*/) override {
    ForEachSlice(sum_.size(), [&](size_t begin, size_t count) {
      BeginHalving(party, sum_, begin, Work(begin, count), spec_.shift + spec_.bits);
    });
  }

  void Receive(Party& party, int /*round*/) override {
    ForEachSlice(sum_.size(), [&](size_t begin, size_t count) {
      const Slice work = Work(begin, count);
      EndHalving(party, &sum_.first[begin], work, spec_.shift + spec_.bits);
      ShiftHalves(party, work.b, spec_.shift);
      ForEachLane(count,
                  [=, first = party.first_only()](size_t i) { work.c[i] = work.b[i] & first; });
    });
  }

 private:
  Slice Work(size_t begin, size_t count) {
    return {scratch_.subspan(begin, count), result_.first.subspan(begin, count),
            result_.second.subspan(begin, count)};
  }

  const ShiftSum spec_;
  const Share& sum_;
};

// How a Rescale goes. Each way ends with a round for widening, if it is asked to widen.
struct RescaleRoute {
  explicit RescaleRoute(const Rescale& rescale)
      : widens(rescale.spec.wide_bits > rescale.spec.bits),
        only_remasks(rescale.input == SumKind::kEvaluated && rescale.spec.shift == 0 && !widens),
        has_halves(rescale.input == SumKind::kHalves && rescale.spec.shift == 0) {}

  bool widens, only_remasks, has_halves;
};

// Each pair deals its half. To widen, it deals it as an integer, and the product of the halves' top
// bits is remasked and added above.
class Rescaling final : public Protocol {
 public:
  Rescaling(const Rescale& rescale, const Share& sum)
      : Protocol(Form::kMasked, sum.size(), RescaleRoute(rescale).widens ? sum.size() : 0),
        spec_(rescale.spec),
        route_(rescale),
        sum_(sum) {}

  void Send(Party& party, int round) override {
    ForEachSlice(sum_.size(), [&](size_t begin, size_t count) {
      const Slice out(result_, begin, count);
      if (IsWidening(round)) return BeginWidening(party, Halves(begin), out);
      BeginHalving(party, sum_, begin, out, spec_.shift + spec_.bits);
    });
  }

  void Receive(Party& party, int round) override {
    ForEachSlice(sum_.size(), [&](size_t begin, size_t count) {
      const Slice out(result_, begin, count);
      if (route_.only_remasks) return party.EndRemask(out, Additive{spec_.bits});
      if (IsWidening(round)) return EndWidening(party, Halves(begin), out);
      EndHalving(party, &sum_.first[begin], out, spec_.shift + spec_.bits);
      ShiftHalves(party, out.b, spec_.shift);
      if (!route_.widens) return DealHalves(party, out.b.data(), out);
      std::ranges::copy(out.b, &scratch_[begin]);
    });
  }

  void Conclude(Party& party) override {
    if (!route_.has_halves || route_.widens) return;
    ForEachSlice(sum_.size(), [&](size_t begin, size_t count) {
      DealHalves(party, &sum_.first[begin], Slice(result_, begin, count));
    });
  }

 private:
  bool IsWidening(int round) const { return round > 0 || route_.has_halves; }
  Additive HighRing() const { return {spec_.wide_bits - spec_.bits}; }
  const Word* Halves(size_t begin) const {
    return route_.has_halves ? &sum_.first[begin] : &scratch_[begin];
  }

  void DealHalves(Party& party, const Word* halves, const Slice& out) const {
    ForEachLane(out.size(), [=](size_t i) { out.b[i] = -halves[i]; });
    party.Deal(out, Additive{spec_.bits});
  }

  void BeginWidening(Party& party, const Word* halves, const Slice& out) const {
    const Widener x(party, spec_.bits);
    ForEachLane(out.size(), [=](size_t i) { out.c[i] = x.Top(halves[i]); });
    party.Deal(out.c, HighRing());
    ForEachLane(out.size(), [=](size_t i) { out.c[i] &= -x.Top(halves[i]); });
    party.BeginRemask(out, HighRing());
  }

  void EndWidening(Party& party, const Word* halves, const Slice& out) const {
    party.EndRemask(out, HighRing());
    SliceRoom room;
    const Slice low = room.first(out.size());
    const Widener x(party, spec_.bits);
    ForEachLane(out.size(), [=](size_t i) { low.b[i] = -x.Whole(halves[i]); });
    party.Deal(low, Additive{spec_.wide_bits});
    ForEachLane(out.size(), [=, bits = spec_.bits](size_t i) {
      out.a[i] = low.a[i] + (out.a[i] << bits);
      out.b[i] = low.b[i] + (out.b[i] << bits);
      out.c[i] = low.c[i] + (out.c[i] << bits);
    });
  }

  const mpc::Rescale spec_;
  const RescaleRoute route_;
  const Share& sum_;
};

// Run A rounds its three words as a trio does, and the evaluators deal the new m.
class ShiftingDown final : public Protocol {
 public:
  ShiftingDown(const ShiftDown& spec, const Share& x)
      : Protocol(Form::kMasked, x.size()), spec_(spec), x_(x) {}

  void Conclude(Party& party) override {
    const std::array offsets =
        RoundingOffsets(party.is_evaluator() ? party.id() : kDealer, spec_.shift);
    const auto shifted = [live = LowMask(spec_.bits), shift = spec_.shift](Word word) {
      return (word & live) >> shift;
    };
    ForEachSlice(x_.size(), [&](size_t begin, size_t count) {
      const Slice out(result_, begin, count);
      const Word *a = &x_.first[begin], *b = &x_.second[begin], *c = &x_.third[begin];
      if (party.is_evaluator()) {
        ForEachLane(count, [=](size_t i) {
          out.b[i] = -shifted(offsets[0] - a[i] - b[i]);
          out.c[i] = shifted(c[i] + offsets[1]);
        });
      } else {
        ForEachLane(count, [=](size_t i) {
          out.a[i] = shifted(a[i] + offsets[0]);
          out.b[i] = shifted(b[i] + offsets[1]);
        });
      }
      party.DealInMirror(out, Additive{spec_.bits - spec_.shift});
    });
  }

 private:
  const ShiftDown spec_;
  const Share& x_;
};

void ShiftPlainHalves(const WordCall& call, int shift) {
  call.Fill(
      [&, x = call.input(0)](size_t i) { return PlainShiftOfHalves(x[i], call.Noise(i), shift); });
}

}  // namespace

bool ShiftSum::Plain(const WordCall& call) const {
  ShiftPlainHalves(call, shift);
  return true;
}

ProtocolCost ShiftSum::Cost(size_t size) const {
  return Tally(size).Remask(shift + bits).Hold(size).cost();
}

std::unique_ptr<Protocol> ShiftSum::Start(ShareInputs inputs) const {
  return std::make_unique<ShiftingSum>(*this, *inputs[0]);
}

bool Rescale::Plain(const WordCall& call) const {
  ShiftPlainHalves(call, spec.shift);
  return spec.wide_bits <= spec.bits || AllFit(call.out, spec.bits - 2);
}

ProtocolCost Rescale::Cost(size_t size) const {
  const RescaleRoute route(*this);
  Tally tally(size);
  if (!route.has_halves) tally.Remask(spec.shift + spec.bits);
  if (route.only_remasks) return tally.cost();
  if (!route.widens) return tally.Deal(spec.bits).cost();
  const int high = spec.wide_bits - spec.bits;
  return tally.Deal(high).Remask(high).Deal(spec.wide_bits).Hold(size).cost();
}

std::unique_ptr<Protocol> Rescale::Start(ShareInputs inputs) const {
  return std::make_unique<Rescaling>(*this, *inputs[0]);
}

bool ShiftDown::Plain(const WordCall& call) const {
  PlainShift(call, shift);
  return true;
}

ProtocolCost ShiftDown::Cost(size_t size) const {
  return Tally(size).DealInMirror(bits - shift).cost();
}

std::unique_ptr<Protocol> ShiftDown::Start(ShareInputs inputs) const {
  return std::make_unique<ShiftingDown>(*this, *inputs[0]);
}

}  // namespace tercet::mpc::checked
