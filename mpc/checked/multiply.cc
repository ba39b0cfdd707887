// A trio's gate, once in each run.
//
// A factor that is too large comes out 2^bits off, or not, by the top bits of m + quarter and of
// the mask L. Run B takes ~L and ~(m + quarter) for those, and so errs just where run A does.
#include "mpc/checked/halves.h"
#include "mpc/masked/gate.h"

namespace tercet::mpc::checked {
namespace {

using Factor = mpc::Multiply::Factor;
using Kind = mpc::Multiply::Kind;

// What run B adds to both its m and its l1.
Word MirrorOffset(const Factor& factor) {
  return factor.kind == Kind::kNumber && factor.bits > 1 ? ~Widening{factor.bits}.Quarter() : 0;
}

class Multiplying final : public Protocol {
 public:
  Multiplying(const mpc::Multiply& spec, ShareInputs inputs)
      : Protocol(Form::kSum, inputs[0]->size()),
        spec_(spec),
        inputs_(inputs.begin(), inputs.end()) {}

  void Conclude(Party& party) override {
    std::ranges::fill(result_.first, 0);
    for (size_t begin = 0; begin < result_.size(); begin += kElementsAtOnce) {
      const size_t count = std::min(kElementsAtOnce, result_.size() - begin);
      RunOnce(party, party.dealing(), begin, count);
      std::ranges::copy(RunOnce(party, party.evaluating(), begin, count).first,
                        &result_.second[begin]);
    }
  }

 private:
  static constexpr size_t kElementsAtOnce = 4 * kSlice;

  // The factor as a trio's party holds it, in the run that `role` belongs to.
  Share ViewOf(size_t f, const Party& party, bool deals, size_t begin, size_t count) const {
    const Factor factor = spec_.factors[f];
    const Word offset = deals == party.is_evaluator() ? MirrorOffset(factor) : 0;
    const Share& x = *inputs_[f];
    const Word *a = &x.first[begin], *b = &x.second[begin], *c = &x.third[begin];
    Share view = Share::Uninitialized(Form::kMasked, count);
    Word *first = view.first.data(), *second = view.second.data();
    if (deals) {
      ForEachLane(count, [=](size_t i) { first[i] = a[i] + offset, second[i] = b[i]; });
    } else {
      // Every party's first word is minus a constant.
      const Word counts = factor.kind == Kind::kPublic ? 0 : ~Word{0};
      ForEachLane(count, [=, own_offset = offset & party.first_only()](size_t i) {
        first[i] = offset - a[i] - (b[i] & counts);
        second[i] = c[i] + own_offset;
      });
    }
    return view;
  }

  Share RunOnce(const Party& party, mpc::Party& role, size_t begin, size_t count) const {
    std::array<Share, mpc::Multiply::kMostFactors> views;
    std::vector<const Share*> inputs;
    for (size_t f = 0; f < inputs_.size(); ++f)
      inputs.push_back(&(views[f] = ViewOf(f, party, role.is_dealer(), begin, count)));
    const std::unique_ptr<mpc::Protocol> gate = spec_.Start(inputs);
    gate->Conclude(role);
    return gate->TakeResult();
  }

  const mpc::Multiply spec_;
  const std::vector<const Share*> inputs_;
};

}  // namespace

ProtocolCost Multiply::Cost(size_t size) const { return Tally(size).Twice(spec.Cost(size)).cost(); }

std::unique_ptr<Protocol> Multiply::Start(ShareInputs inputs) const {
  return std::make_unique<Multiplying>(spec, inputs);
}

}  // namespace tercet::mpc::checked
