// The protocols that deal a few values, then remask the shares of the result.
#include "mpc/checked/halves.h"

namespace tercet::mpc::checked {
namespace {

class OneRound : public Protocol {
 public:
  OneRound(size_t size, int bits) : Protocol(Form::kMasked, size), ring_{bits} {}

  void Send(Party& party, int /*round*/) override {
    ForEachSlice(result_.size(), [&](size_t begin, size_t count) {
      const Slice out(result_, begin, count);
      ShareResult(party, begin, out.c);
      party.BeginRemask(out, ring_);
    });
  }

  void Receive(Party& party, int /*round*/) final {
    ForEachSlice(result_.size(), [&](size_t begin, size_t count) {
      const Slice out(result_, begin, count);
      party.EndRemask(out, ring_);
      Complete(begin, out);
    });
  }

 protected:
  virtual void ShareResult(Party& party, size_t begin, std::span<Word> own) = 0;
  virtual void Complete(size_t /*begin*/, const Slice& /*out*/) {}

  const Additive ring_;
};

// The four words keep their low bits. What is remasked is how often each pair's two wrap on the way
// to its whole half, and the product of the halves' top bits.
class Extending final : public OneRound {
 public:
  Extending(const mpc::Extend& spec, const Share& x)
      : OneRound(x.size(), spec.to_bits - spec.from_bits), bits_(spec.from_bits), x_(x) {}

 private:
  void ShareResult(Party& party, size_t begin, std::span<Word> own) override {
    const Word *a = &x_.first[begin], *b = &x_.second[begin];
    const Widener x(party, bits_);
    const auto wraps = [=, bits = bits_, live = LowMask(bits_)](size_t i) {
      return ((a[i] & live) + (b[i] & live) + x.Whole(-a[i] - b[i])) >> bits;
    };
    SliceBuffer buffer;
    const std::span top = buffer.first(own.size());
    ForEachLane(own.size(), [=](size_t i) {
      own[i] = wraps(i);
      top[i] = x.Top(-a[i] - b[i]);
    });
    party.Deal(own, ring_);
    party.Deal(top, ring_);
    ForEachLane(own.size(), [=, first = party.first_only()](size_t i) {
      own[i] += (wraps(i) & first) + (top[i] & -x.Top(-a[i] - b[i]));
    });
  }

  void Complete(size_t begin, const Slice& out) override {
    const Word *a = &x_.first[begin], *b = &x_.second[begin], *c = &x_.third[begin];
    ForEachLane(out.size(), [=, bits = bits_, live = LowMask(bits_)](size_t i) {
      out.a[i] = (a[i] & live) + (out.a[i] << bits);
      out.b[i] = (b[i] & live) + (out.b[i] << bits);
      out.c[i] = (c[i] & live) + (out.c[i] << bits);
    });
  }

  const int bits_;
  const Share& x_;
};

// A pair's half of a masked bit.
struct HalfBit {
  HalfBit(const Share& bit, size_t begin) : a(&bit.first[begin]), b(&bit.second[begin]) {}

  Word operator()(size_t i) const { return (a[i] ^ b[i]) & 1; }
  // if_clear where it is 0, and whole - if_clear elsewhere.
  Word Flip(size_t i, Word if_clear, Word whole) const {
    return if_clear + ((whole - 2 * if_clear) & -(*this)(i));
  }

  const Word *a, *b;
};

class Injecting final : public OneRound {
 public:
  Injecting(const mpc::Inject& spec, const Share& bit)
      : OneRound(bit.size(), spec.bits), bit_(bit) {}

 private:
  void ShareResult(Party& party, size_t begin, std::span<Word> own) override {
    const HalfBit bit(bit_, begin);
    ForEachLane(own.size(), [=](size_t i) { own[i] = bit(i); });
    party.Deal(own, ring_);
    ForEachLane(own.size(),
                [=, one = party.first_only() & 1](size_t i) { own[i] = bit.Flip(i, own[i], one); });
  }

  const Share& bit_;
};

class Selecting final : public OneRound {
 public:
  Selecting(const mpc::Select& spec, const Share& bit, const Share& x)
      : OneRound(x.size(), spec.bits), bit_(bit), x_(x) {}

 private:
  void ShareResult(Party& party, size_t begin, std::span<Word> own) override {
    const HalfBit bit(bit_, begin);
    const Word *a = &x_.first[begin], *b = &x_.second[begin], *c = &x_.third[begin];
    SliceBuffer buffer;
    const std::span product = buffer.first(own.size());
    ForEachLane(own.size(), [=](size_t i) {
      own[i] = bit(i);
      product[i] = (-a[i] - b[i]) & -bit(i);
    });
    party.Deal(own, ring_);
    party.Deal(product, ring_);
    ForEachLane(own.size(), [=, first = party.first_only()](size_t i) {
      const Word half = -a[i] - b[i];
      own[i] = bit.Flip(i, half * own[i] + product[i], (half & first) - c[i]);
    });
  }

  const Share& bit_;
  const Share& x_;
};

// Each pair deals a row that is hot at its half of the index, and rotates the other's by that half.
class OneHotting final : public OneRound {
 public:
  OneHotting(const mpc::OneHot& spec, const Share& index)
      : OneRound(index.size() * spec.slots, spec.bits),
        slots_(spec.slots),
        row_(size_t{1} << spec.index_bits()),
        index_(index) {}

  void Send(Party& party, int round) override {
    // A multiple of 8 rows fills whole bytes.
    const size_t batch = std::min(index_.size(), std::max<size_t>(8, kSlice / row_));
    Words rows(batch * row_);
    for (size_t begin = 0; begin < index_.size(); begin += batch) {
      const size_t count = std::min(batch, index_.size() - begin);
      std::ranges::fill(rows, 0);
      for (size_t i = 0; i < count; ++i) rows[i * row_ + (Half(begin + i) & (row_ - 1))] = 1;
      party.Deal(rows.subspan(0, count * row_), ring_);
      for (size_t i = 0; i < count; ++i) {
        const size_t start = -Half(begin + i) & (row_ - 1);
        const size_t before_wrap = std::min(slots_, row_ - start);
        Word* out = &result_.third[(begin + i) * slots_];
        std::copy_n(&rows[i * row_ + start], before_wrap, out);
        std::copy_n(&rows[i * row_], slots_ - before_wrap, out + before_wrap);
      }
    }
    OneRound::Send(party, round);
  }

 private:
  Word Half(size_t i) const { return -index_.first[i] - index_.second[i]; }
  void ShareResult(Party& /*party*/, size_t /*begin*/, std::span<Word> /*own*/) override {}

  const size_t slots_;
  const size_t row_;
  const Share& index_;
};

}  // namespace

ProtocolCost Extend::Cost(size_t size) const {
  const int high = spec.to_bits - spec.from_bits;
  return Tally(size).Deal(high, 2).Remask(high).cost();
}

std::unique_ptr<Protocol> Extend::Start(ShareInputs inputs) const {
  return std::make_unique<Extending>(spec, *inputs[0]);
}

ProtocolCost Inject::Cost(size_t size) const {
  return Tally(size).Deal(spec.bits).Remask(spec.bits).cost();
}

std::unique_ptr<Protocol> Inject::Start(ShareInputs inputs) const {
  return std::make_unique<Injecting>(spec, *inputs[0]);
}

ProtocolCost Select::Cost(size_t size) const {
  return Tally(size).Deal(spec.bits, 2).Remask(spec.bits).cost();
}

std::unique_ptr<Protocol> Select::Start(ShareInputs inputs) const {
  return std::make_unique<Selecting>(spec, *inputs[0], *inputs[1]);
}

ProtocolCost OneHot::Cost(size_t size) const { return Tally(size).Twice(spec.Cost(size)).cost(); }

std::unique_ptr<Protocol> OneHot::Start(ShareInputs inputs) const {
  return std::make_unique<OneHotting>(spec, *inputs[0]);
}

}  // namespace tercet::mpc::checked
