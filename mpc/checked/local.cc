#include "mpc/checked/local.h"

#include "mpc/base/simd.h"
#include "mpc/checked/party.h"
#include "mpc/masked/local.h"

namespace tercet::mpc::checked {

// The dealers' two words cancel, and still do once ShiftDown has rounded them.
void ShareConstant(PartyId party, std::span<const Word> values, Share& out) {
  constexpr PerParty<int> kThird = {-1, -1, 1, 0};
  const Word second = IsEvaluator(party) ? 0 : 1, third = kThird[party];
  for (size_t i = 0; i < values.size(); ++i) {
    out.first[i] = -values[i];
    out.second[i] = second * values[i];
    out.third[i] = third * values[i];
  }
}

void Convert(PartyId party, const Share& x, Share& out) {
  const Word *a = x.first.data(), *b = x.second.data(), *c = x.third.data();
  Word *dealing = out.first.data(), *own = out.second.data();
  const Word first = IsFirst(party) ? ~Word{0} : 0;
  if (out.form == Form::kOperand) {
    ForEachLane(x.size(), [=](size_t i) {
      dealing[i] = DealingOperand(a[i], b[i]);
      own[i] = EvaluatingOperand(a[i], b[i], c[i]);
    });
  } else if (x.form == Form::kMasked) {
    ForEachLane(x.size(),
                [=](size_t i) { dealing[i] = 0, own[i] = ((-a[i] - b[i]) & first) - c[i]; });
  } else {
    ForEachLane(x.size(), [=](size_t i) { dealing[i] = -a[i], own[i] = b[i] & first; });
  }
}

void FinishProduct(PartyId party, Share& product) {
  mpc::FinishProduct(kDealer, product.first);
  mpc::FinishProduct(IsFirst(party) ? kFirstEvaluator : kSecondEvaluator, product.second);
}

void SumOfShiftedSquares(PartyId party, const Share& x, const Axis& axis, int shift, int bits,
                         Share& out) {
  // A pair's first word rounds ties up and its second down, as in a trio.
  const auto [up, down] = RoundingOffsets(kDealer, shift);
  const auto rounded = [=, live = LowMask(bits)](const Words& words, Word offset) {
    return [=, data = words.data()](int64_t i) { return ((data[i] + offset) & live) >> shift; };
  };
  const auto a = rounded(x.first, up), b = rounded(x.second, down),
             c = rounded(x.third, IsFirst(party) ? up : down);
  SumSquares(axis, out.first, [=](int64_t i) { return DealingOperand(a(i), b(i)); });
  SumSquares(axis, out.second, [=](int64_t i) { return EvaluatingOperand(a(i), b(i), c(i)); });
  FinishProduct(party, out);
}

}  // namespace tercet::mpc::checked
