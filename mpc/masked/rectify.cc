// max(x, 0), from a sum to a sum.
//
// Party 2 hands its word to party 1, which negates the total where a coin r of its own and the
// dealer's says so, and hands that back. Both then hold m = ±x + L, and the dealer knows L. They
// find the sign of m - L - r, which is exactly x's sign XOR r, even at 0. So party 2 may learn it,
// as c = [x >= 0] XOR r, and party 1 learns d = c XOR s under party 2's pad s. The result is
//   (c - r)(m - L)  =  c m  -  r m  +  (r - s) L  -  d (1 - 2s) L,
// whose first three terms one party knows each. Only (1 - 2s) L has to be dealt.
#include <algorithm>

#include "mpc/base/simd.h"
#include "mpc/masked/shallow_sign.h"
#include "mpc/masked/sign_circuit.h"
#include "mpc/ring/bit_packing.h"
#include "mpc/ring/bit_planes.h"

namespace tercet::mpc {
namespace {

constexpr int kOpeningRounds = 2;

// Until it concludes, the result holds m, or L at the dealer.
template <typename Circuit>
class Rectifying final : public Protocol {
 public:
  using Layout = typename Circuit::Layout;

  Rectifying(const Rectify& spec, const Share& sum)
      : Protocol(
            Form::kSum, sum.size(),
            Layout(spec.sign_bits, spec.joins).StateWords(sum.size()) + PlaneWords(sum.size())),
        ring_{spec.bits},
        layout_(spec.sign_bits, spec.joins),
        levels_(layout_.levels()),
        sum_(sum) {}

  void Send(Party& party, int round) override {
    const int level = round - kOpeningRounds;
    ForEach([&](const Slice& slice) {
      if (round == 0) return HandToParty1(party, slice);
      if (round == 1) return HandBackWithCoins(party, slice);
      if (level == 0) CompareDigits(party, slice);
      if (level < levels_) return SendLevel(slice.circuit, party, level);
      SendSigns(party, slice);
    });
  }

  void Receive(Party& party, int round) override {
    const int level = round - kOpeningRounds;
    ForEach([&](const Slice& slice) {
      if (level >= levels_) return ReceiveSigns(party, slice);
      if (level >= 0) return ReceiveLevel(slice.circuit, party, level);
      if (party.id() == kEvaluators[round]) party.ReceivePart(slice.held, ring_);
    });
  }

  void Conclude(Party& party) override {
    ForEach([&](const Slice& slice) {
      party.is_dealer() ? ConcludeAtDealer(party, slice) : ConcludeAtEvaluator(party, slice);
    });
  }

 private:
  struct Slice {
    const Word* own;  // This party's words of x.
    std::span<Word> held;
    std::span<Word> coins;  // r. Party 2 keeps c here in the end.
    Circuit circuit;
  };

  template <typename Work>
  void ForEach(const Work& work) {
    Word* const state = scratch_.data() + PlaneWords(sum_.size());
    ForEachSlice(sum_.size(), [&](size_t begin, size_t count) {
      work({&sum_.first[begin], result_.first.subspan(begin, count),
            scratch_.subspan(PlaneWords(begin), PlaneWords(count)),
            Circuit(layout_, begin, count, state)});
    });
  }

  void HandToParty1(Party& party, const Slice& slice) const {
    SliceBuffer buffers[2];
    const size_t count = slice.held.size();
    if (party.id() == kSecondEvaluator) std::copy_n(slice.own, count, buffers[0].begin());
    party.Hand(kSecondEvaluator, buffers[0].first(count),
               party.is_dealer() ? slice.held : buffers[1].first(count), ring_);
  }

  void HandBackWithCoins(Party& party, const Slice& slice) const {
    if (party.id() == kSecondEvaluator) return;
    const std::span held = slice.held;
    SliceBuffer buffers[2];
    const std::span r = buffers[0].first(held.size()), pad = buffers[1].first(held.size());
    party.Draw(party.is_dealer() ? kFirstEvaluator : kDealer, slice.coins);
    FromPlane(slice.coins.data(), r);
    if (party.is_dealer()) {
      party.Hand(kFirstEvaluator, {}, pad, ring_);
      ForEachLane(held.size(), [=, own = slice.own](size_t i) {
        held[i] = NegatedIf(r[i], held[i] - own[i]) + pad[i];
      });
    } else {
      ForEachLane(held.size(),
                  [=, own = slice.own](size_t i) { held[i] = NegatedIf(r[i], held[i] + own[i]); });
      party.Hand(kFirstEvaluator, held, pad, ring_);
    }
  }

  void CompareDigits(Party& party, const Slice& slice) const {
    const std::span held = slice.held;
    SliceBuffer buffer;
    const std::span values = buffer.first(held.size());
    if (party.is_dealer()) {
      FromPlane(slice.coins.data(), values);
      // Half the ring turns "is negative" into its opposite.
      const Word half = Word{1} << (layout_.bits - 1);
      ForEachLane(held.size(), [=](size_t i) { values[i] += held[i] + half; });
    } else {
      std::ranges::copy(held, values.begin());
    }
    slice.circuit.CompareDigits(party, buffer);
  }

  // Leaves s in the spare plane, at party 2 and the dealer.
  static void SendSigns(Party& party, const Slice& slice) {
    const Circuit& circuit = slice.circuit;
    party.Hand(kSecondEvaluator, circuit.signs(), circuit.spare(), circuit.rows());
    if (party.id() != kFirstEvaluator) return;
    // Party 2 has seen nothing that depends on r but under other pads, so r can cover party 1's
    // share of [x >= 0].
    XorInto(circuit.signs(), slice.coins.data());
    party.HandUnder(slice.coins, circuit.signs(), circuit.rows());
  }

  // Leaves d in the plane of signs.
  static void ReceiveSigns(Party& party, const Slice& slice) {
    const std::span d = slice.circuit.signs(), s = slice.circuit.spare();
    Word part[kPlaneWords];
    party.ReceivePart({part, d.size()}, slice.circuit.rows());
    XorInto(d, part);
    for (size_t w = 0; w < d.size() && party.id() == kSecondEvaluator; ++w)
      slice.coins[w] = d[w] ^ s[w];
  }

  void ConcludeAtDealer(Party& party, const Slice& slice) const {
    const std::span held = slice.held;
    SliceBuffer buffers[2];
    const std::span r = buffers[0].first(held.size()), dealt = buffers[1].first(held.size());
    FromPlane(slice.coins.data(), r);
    FromPlane(slice.circuit.spare().data(), dealt);
    ForEachLane(held.size(), [=](size_t i) {
      const Word s = dealt[i], mask = held[i];
      dealt[i] = NegatedIf(s, mask);
      held[i] = (mask & -r[i]) - (mask & -s);
    });
    party.Deal(dealt, ring_);
  }

  void ConcludeAtEvaluator(Party& party, const Slice& slice) const {
    const std::span held = slice.held;
    SliceBuffer buffers[3];
    const size_t count = held.size();
    const std::span r_or_c = buffers[0].first(count), d = buffers[1].first(count),
                    dealt = buffers[2].first(count);
    FromPlane(slice.coins.data(), r_or_c);
    FromPlane(slice.circuit.signs().data(), d);
    party.Deal(dealt, ring_);
    ForEachLane(count, [=, subtracts = Word{party.id() == kFirstEvaluator}](size_t i) {
      held[i] = NegatedIf(subtracts, held[i] & -r_or_c[i]) - (dealt[i] & -d[i]);
    });
  }

  const Additive ring_;
  const Layout layout_;
  const int levels_;
  const Share& sum_;
};

}  // namespace

bool Rectify::Plain(const WordCall& call) const {
  call.Fill([&, x = call.input(0)](size_t i) { return ToSigned(x[i], sign_bits) < 0 ? 0 : x[i]; });
  return AllFit(call.inputs[0], sign_bits - 1);
}

ProtocolCost Rectify::Cost(size_t size) const {
  ProtocolCost cost = IsNegative{.bits = sign_bits, .joins = joins}.Cost(size);
  cost.dealt_bytes += static_cast<int64_t>(PackedBytes(size, bits));
  cost.swapped_bytes += static_cast<int64_t>(PackedBytes(size, bits));
  cost.rounds += kOpeningRounds;
  cost.scratch_bytes += static_cast<int64_t>(PlaneWords(size) * sizeof(Word));
  return cost;
}

std::unique_ptr<Protocol> Rectify::Start(ShareInputs inputs) const {
  if (joins == Joins::kInPairs) return std::make_unique<Rectifying<SignCircuit>>(*this, *inputs[0]);
  return std::make_unique<Rectifying<ShallowSign>>(*this, *inputs[0]);
}

}  // namespace tercet::mpc
