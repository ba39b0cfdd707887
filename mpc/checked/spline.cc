// Each pair splits its half into a piece number and a fraction, and deals a row that is hot at its
// piece. As in a trio, looking up gives the coefficients times the row's sign; each pair multiplies
// them by its own row's, so both runs hold them times both signs.
//
// Horner's rule then takes a round for each power. With H and H' the halves of the value so far, t
// and t' their top bits, and F and F' the fractions, the next product is
//   H F  +  H' F'  +  H F'  +  F H'  +  2^bits (t F t'  +  t t' F'),
// of which each pair knows one of the first two terms, and deals its factors of the rest.
#include <bit>

#include "mpc/checked/halves.h"
#include "mpc/masked/piece_table.h"

namespace tercet::mpc::checked {
namespace {

constexpr int kFractionBits = mpc::Spline::kPrecision;
// What the roundings can add to a value on the way.
constexpr Word kRoundingUnits = 8;

// By power, the rings of Horner's rule.
struct HornerRings {
  explicit HornerRings(const Spline& spline) {
    const mpc::Spline& spec = spline.spec;
    product[0] = spec.bits;
    value[0] = spec.bits - spline.shift;
    for (int power = 1; power < spec.degree; ++power) {
      Word bound = 0;
      for (const mpc::Spline::Polynomial& p : *spec.pieces) {
        Word sum = kRoundingUnits;
        for (int higher = power; higher <= spec.degree; ++higher) sum += std::abs(p[higher]);
        bound = std::max(bound, sum);
      }
      value[power] = std::min(static_cast<int>(std::bit_width(bound)) + 2, product[power - 1]);
      product[power] = value[power] + kFractionBits;
    }
    value[spec.degree] = product[spec.degree - 1];
    widest = std::ranges::max(product);
  }

  // What a value's ring lacks for the product that it enters.
  int Missing(int power) const { return product[power - 1] - value[power]; }

  std::array<int, 4> product{};  // Before it is shifted.
  std::array<int, 4> value{};
  int widest = 0;
};

// The low `piece_bits` of the word as a fraction, rounded to the nearest.
Word FractionOf(Word word, int piece_bits) {
  return ((word << (63 - piece_bits) << 1 >> (63 - kFractionBits)) + 1) >> 1;
}

class Evaluating final : public Protocol {
 public:
  // Besides one for each coefficient but the highest.
  enum Column { kRemasked, kKnown, kOthersFraction, kNegated, kCoefficients };

  static size_t StateWords(const mpc::Spline& spec, size_t size) {
    return (kCoefficients + spec.degree) * size;
  }

  Evaluating(const Spline& spline, const Share& x)
      : Protocol(Form::kSum, x.size(), StateWords(spline.spec, x.size())),
        spec_(spline.spec),
        shift_(spline.shift),
        rings_(spline),
        x_(x) {}

  void Send(Party& party, int round) override {
    const int power = spec_.degree - round;
    if (round == 0) return LookUp(party);
    ForEachSlice(x_.size(), [&](size_t begin, size_t count) {
      ShareProduct(party, power, begin, count);
      party.BeginRemask(Work(begin, count), Additive{rings_.product[power]});
    });
  }

  // Leaves the value's half in `b`.
  void Receive(Party& party, int round) override {
    const int power = spec_.degree - round;
    ForEachSlice(x_.size(), [&](size_t begin, size_t count) {
      const Slice work = Work(begin, count);
      if (round == 0) return party.EndRemask(work, Additive{rings_.value[power]});
      EndHalving(party, At(kKnown, begin), work, rings_.product[power]);
      ShiftHalves(party, work.b, power == 0 ? shift_ : kFractionBits);
      if (power > 0) return;
      TimesBothSigns(party, work.b.data(), At(kNegated, begin), work.c, Additive{rings_.value[0]});
      std::ranges::fill(work.b, 0);
    });
  }

 private:
  Word* At(int column, size_t begin) { return &scratch_[column * x_.size() + begin]; }
  Slice Work(size_t begin, size_t count) {
    return {{At(kRemasked, begin), count},
            result_.first.subspan(begin, count),
            result_.second.subspan(begin, count)};
  }

  // The evaluators split m, and the dealers the mask, whose parts count negatively.
  struct Parts {
    Word Split(size_t i) const { return NegatedIf(is_evaluator, a[i] + b[i]); }
    Word Piece(size_t i) const { return NegatedIf(!is_evaluator, Split(i) >> piece_bits); }
    Word Fraction(size_t i) const {
      return NegatedIf(!is_evaluator, FractionOf(Split(i), piece_bits));
    }

    const Word *a, *b;
    int piece_bits;
    bool is_evaluator;
  };

  Parts PartsAt(const Party& party, size_t begin) const {
    return {&x_.first[begin], &x_.second[begin], spec_.piece_bits, party.is_evaluator()};
  }

  void LookUp(Party& party) {
    const PieceTable table(*spec_.pieces);
    const size_t pieces = spec_.pieces->size(), most = std::min(kSlice, x_.size()) * pieces / 64;
    Words a(most), b(most), c(most), terms(PieceTable::kTerms * kSlice);
    ForEachSlice(x_.size(), [&](size_t begin, size_t count) {
      const Parts x = PartsAt(party, begin);
      const size_t words = count * pieces / 64;
      const Slice rows(a.subspan(0, words), b.subspan(0, words), c.subspan(0, words));
      SliceBuffer piece;
      ForEachLane(count, [=, out = piece.data()](size_t i) { out[i] = x.Piece(i) & (pieces - 1); });
      std::ranges::fill(rows.b, 0);
      for (size_t i = 0; i < count; ++i)
        rows.b[(i * pieces + piece[i]) / 64] = Word{1} << (piece[i] % 64);
      party.Deal(rows, Bitwise{pieces});
      Word* const negated = At(kNegated, begin);
      for (size_t i = 0; i < count; ++i)
        negated[i] = rows.b[(i * pieces + piece[i]) / 64] >> (piece[i] % 64) & 1;
      table.LookUp(piece.first(count), 0, rows.c.data(), terms.data());

      const Slice work = Work(begin, count);
      for (int power = 0; power <= spec_.degree; ++power) {
        Word* out = power == spec_.degree ? work.c.data() : At(kCoefficients + power, begin);
        ForEachLane(count, [=, sum = &terms[power * kSlice], second = ~party.first_only() & 1](
                               size_t i) { out[i] = NegatedIf(negated[i] ^ second, sum[i]); });
      }
      const std::span fraction(At(kOthersFraction, begin), count);
      ForEachLane(count, [=](size_t i) { fraction[i] = x.Fraction(i); });
      party.Deal(fraction, Additive{rings_.widest});
      party.BeginRemask(work, Additive{rings_.value[spec_.degree]});
    });
  }

  // The value so far times d, plus this power's coefficient: in `c`, but for what the pair knows.
  void ShareProduct(Party& party, int power, size_t begin, size_t count) {
    const Parts x = PartsAt(party, begin);
    const Slice work = Work(begin, count);
    const std::span half = work.b, own = work.c;
    const Word* others = At(kOthersFraction, begin);
    SliceBuffer buffer;
    const std::span wrapped = buffer.first(count);
    std::ranges::fill(wrapped, 0);
    if (power + 1 == spec_.degree) {  // The highest coefficient is masked, so its shares exist.
      ForEachLane(count, [=](size_t i) { half[i] = -work.a[i] - half[i], own[i] = -own[i]; });
    } else {
      if (rings_.Missing(power + 1) > 0) Widen(party, power + 1, x, half, wrapped);
      std::ranges::copy(half, own.begin());
      party.Deal(own, Additive{rings_.product[power]});
    }
    ForEachLane(count, [=, known = At(kKnown, begin),
                        coefficient = At(kCoefficients + power, begin)](size_t i) {
      const Word fraction = x.Fraction(i);
      known[i] = half[i] * fraction;
      own[i] =
          half[i] * others[i] + fraction * own[i] + wrapped[i] + (coefficient[i] << kFractionBits);
    });
  }

  // Makes the halves whole, and shares what their top bits add to the product.
  void Widen(Party& party, int power, const Parts& x, std::span<Word> half,
             std::span<Word> wrapped) const {
    const int bits = rings_.value[power];
    const Widener value(party, bits);
    SliceBuffer buffer;
    const std::span top = buffer.first(half.size());
    ForEachLane(half.size(), [=](size_t i) {
      top[i] = value.Top(half[i]);
      wrapped[i] = x.Fraction(i) & -top[i];
    });
    party.Deal(top, Additive{rings_.Missing(power)});
    party.Deal(wrapped, Additive{rings_.Missing(power)});
    ForEachLane(half.size(), [=](size_t i) {
      wrapped[i] = ((x.Fraction(i) * top[i] + wrapped[i]) & -value.Top(half[i])) << bits;
      half[i] = value.Whole(half[i]);
    });
  }

  const mpc::Spline spec_;
  const int shift_;
  const HornerRings rings_;
  const Share& x_;
};

}  // namespace

bool Spline::IsWorkable() const {
  return spec.IsWorkable() && spec.degree >= 1 && spec.degree < PieceTable::kTerms && shift >= 0 &&
         shift < spec.bits && IsRing(HornerRings(*this).widest);
}

// Rounds where the protocol does, so that a check sees errors of the real size.
bool Spline::Plain(const WordCall& call) const {
  call.Fill([&, x = call.input(0)](size_t i) {
    const Word mask = call.Noise(i) >> 1 >> (63 - spec.piece_bits), masked = x[i] + mask;
    const mpc::Spline::Polynomial& p =
        (*spec.pieces)[(masked >> spec.piece_bits) % spec.pieces->size()];
    const Word d = FractionOf(masked, spec.piece_bits) - FractionOf(mask, spec.piece_bits);
    Word value = p[spec.degree];
    for (int power = spec.degree - 1; power >= 0; --power) {
      value = value * d + (static_cast<Word>(p[power]) << kFractionBits);
      value = PlainShiftOfHalves(value, call.Noise(i + (power + 1) * call.out.size()),
                                 power == 0 ? shift : kFractionBits);
    }
    return value;
  });
  return true;
}

ProtocolCost Spline::Cost(size_t size) const {
  const HornerRings rings(*this);
  Tally tally(size);
  tally.Deal(64, static_cast<int>(spec.pieces->size() / 64)).Deal(rings.widest);
  tally.Remask(rings.value[spec.degree]).Remask(rings.product[spec.degree - 1]);
  for (int power = spec.degree - 2; power >= 0; --power)
    tally.Deal(rings.Missing(power + 1), 2).Deal(rings.product[power]).Remask(rings.product[power]);
  return tally.Deal(rings.value[0], 2).Hold(Evaluating::StateWords(spec, size)).cost();
}

std::unique_ptr<Protocol> Spline::Start(ShareInputs inputs) const {
  return std::make_unique<Evaluating>(*this, *inputs[0]);
}

}  // namespace tercet::mpc::checked
