// The sign of a masked value, as a masked bit.
#include "mpc/base/simd.h"
#include "mpc/masked/shallow_sign.h"
#include "mpc/masked/sign_circuit.h"
#include "mpc/ring/bit_planes.h"

namespace tercet::mpc {
namespace {

template <typename Circuit>
class Comparing final : public Protocol {
 public:
  using Layout = typename Circuit::Layout;

  Comparing(const IsNegative& spec, const Share& x)
      : Protocol(Form::kMasked, x.size(), Layout(spec.bits, spec.joins).StateWords(x.size())),
        spec_(spec),
        layout_(spec.bits, spec.joins),
        x_(x) {}

  void Send(Party& party, int round) override {
    ForEachSlice(x_.size(), [&](size_t begin, size_t count) {
      const Circuit circuit(layout_, begin, count, scratch_.data());
      if (round == 0) CompareDigits(party, circuit, begin, count);
      if (round < layout_.levels()) return SendLevel(circuit, party, round);
      party.Remask(circuit.signs(), circuit.spare(), circuit.rows());
      if (party.is_dealer()) FromPlane(circuit.signs().data(), result_.first.subspan(begin, count));
      FromPlane(circuit.spare().data(), result_.second.subspan(begin, count));
    });
  }

  void Receive(Party& party, int round) override {
    ForEachSlice(x_.size(), [&](size_t begin, size_t count) {
      const Circuit circuit(layout_, begin, count, scratch_.data());
      if (round < layout_.levels()) return ReceiveLevel(circuit, party, round);
      party.ReceivePart(circuit.spare(), circuit.rows());
      XorInto(circuit.signs(), circuit.spare().data());
      FromPlane(circuit.signs().data(), result_.first.subspan(begin, count));
    });
  }

 private:
  void CompareDigits(Party& party, const Circuit& circuit, size_t begin, size_t count) const {
    const Word *x1 = &x_.first[begin], *x2 = &x_.second[begin];
    SliceBuffer buffer;
    Word* values = buffer.data();
    if (party.is_dealer()) {
      ForEachLane(count, [=](size_t i) { values[i] = x1[i] + x2[i]; });
    } else {  // Adding half the ring flips the sign.
      const Word offset = spec_.offset + (Word{spec_.negated} << (spec_.bits - 1));
      ForEachLane(count, [=](size_t i) { values[i] = x1[i] + offset; });
    }
    circuit.CompareDigits(party, buffer);
  }

  const IsNegative spec_;
  const Layout layout_;
  const Share& x_;
};

}  // namespace

bool IsNegative::Plain(const WordCall& call) const {
  call.Fill(
      [&, x = call.input(0)](size_t i) { return (ToSigned(x[i] + offset, bits) < 0) != negated; });
  return AllFit(call.inputs[0], bits - 1, offset);
}

ProtocolCost IsNegative::Cost(size_t size) const {
  return joins == Joins::kInPairs ? SignCircuit::Layout(bits, joins).Cost(size)
                                  : ShallowSign::Layout(bits, joins).Cost(size);
}

std::unique_ptr<Protocol> IsNegative::Start(ShareInputs inputs) const {
  if (joins == Joins::kInPairs) return std::make_unique<Comparing<SignCircuit>>(*this, *inputs[0]);
  return std::make_unique<Comparing<ShallowSign>>(*this, *inputs[0]);
}

}  // namespace tercet::mpc
