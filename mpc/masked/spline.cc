// Split m and the mask into a piece number and a fraction each; x lies in the piece that is their
// difference, at d = m's fraction - the mask's.
//
// The dealer shares by XOR a row of bits that is hot at minus the mask's piece. Read as integers,
// party 1's bits less party 2's are a sign s at that position and 0 elsewhere, so summing the
// public polynomials under their bits gives the evaluators shares of s times the right one. They
// rewrite it in powers of the mask's fraction, and remask its coefficients. The dealer knows s and
// those powers, and deals their products, which leaves a sum of products to be done locally.
#include <algorithm>
#include <bit>
#include <cmath>

#include "mpc/base/simd.h"
#include "mpc/masked/party.h"
#include "mpc/masked/piece_table.h"
#include "mpc/ring/bit_packing.h"

namespace tercet::mpc {
namespace {

constexpr int kPrecision = Spline::kPrecision;
constexpr int kTerms = PieceTable::kTerms;
using Terms = std::array<Word, kTerms>;

// The constant term is multiplied by s alone, so it can work in a narrower ring.
int TermPosition(int power) { return power == 0 ? kPrecision : 0; }

// 1, f, f^2 and f^3 for the fraction f in the low bits of the word, at scale kPrecision.
Terms PowersOfFraction(Word word, int piece_bits) {
  constexpr int kExact = 21;
  const Word f = word << (63 - piece_bits) << 1 >> (64 - kExact);
  const auto round = [](Word power, int scale) {
    return ((power >> (scale - kPrecision - 1)) + 1) >> 1;
  };
  return {Word{1} << kPrecision, round(f, kExact), round(f * f, 2 * kExact),
          round(f * f * f, 3 * kExact)};
}

// The coefficients of p(f + d) as a polynomial in d, given p's and the powers of f.
inline Terms Shifted(const Terms& c, const Terms& f) {
  return {c[0] * f[0] + c[1] * f[1] + c[2] * f[2] + c[3] * f[3],
          c[1] * f[0] + 2 * c[2] * f[1] + 3 * c[3] * f[2], c[2] * f[0] + 3 * c[3] * f[1],
          c[3] * f[0]};
}

class Evaluating final : public Protocol {
 public:
  Evaluating(const Spline& spec, const Share& x)
      : Protocol(Form::kSum, x.size(), (spec.degree + 1) * x.size()),
        spec_(spec),
        pieces_(spec.pieces->size()),
        x_(x) {}

  void Send(Party& party, int /*round*/) override {
    std::optional<PieceTable> table;
    if (!party.is_dealer()) table.emplace(*spec_.pieces);
    Words rows(std::min(kSlice, x_.size()) * pieces_ / 64), pad(rows.size());
    Words coefficients(kTerms * kSlice);
    ForEachSlice(x_.size(), [&](size_t begin, size_t count) {
      const std::span hot(rows.data(), count * pieces_ / 64);
      if (party.is_dealer()) MarkPieces(begin, hot);
      party.DealKeepingPad(hot, {pad.data(), hot.size()}, Bitwise{pieces_});
      if (party.is_dealer()) {
        SignedPowers(begin, count, pad.data());
      } else {
        Coefficients(party.id(), begin, count, rows.data(), *table, coefficients.data());
      }
      std::fill_n(&result_.first[begin], count, 0);
      for (int power = 0; power <= spec_.degree; ++power) {
        SliceBuffer buffer;
        const std::span masks = buffer.first(count);
        const std::span opened(&coefficients[power * kSlice], count);
        party.Deal({Factors(power, begin), count}, Ring(power));
        party.Remask(opened, masks, Ring(power));
        if (party.is_dealer()) {
          ForEachLane(count, [=](size_t i) { opened[i] = -opened[i] - masks[i]; });
        }
        AddProducts(power, begin, opened);
      }
    });
  }

  void Receive(Party& party, int /*round*/) override {
    ForEachSlice(x_.size(), [&](size_t begin, size_t count) {
      for (int power = 0; power <= spec_.degree; ++power) {
        SliceBuffer part;
        party.ReceivePart(part.first(count), Ring(power));
        AddProducts(power, begin, part.first(count));
      }
    });
  }

 private:
  Additive Ring(int power) const { return {spec_.bits - TermPosition(power)}; }
  Word* Factors(int power, size_t begin) { return &scratch_[power * x_.size() + begin]; }
  Word Mask(size_t i) const { return x_.first[i] + x_.second[i]; }
  size_t HotPosition(size_t i) const { return -(Mask(i) >> spec_.piece_bits) & (pieces_ - 1); }

  void AddProducts(int power, size_t begin, std::span<const Word> coefficients) {
    const Word* factors = Factors(power, begin);
    Word* sum = &result_.first[begin];
    const int position = TermPosition(power);
    ForEachLane(coefficients.size(),
                [=](size_t i) { sum[i] += coefficients[i] * factors[i] << position; });
  }

  void MarkPieces(size_t begin, std::span<Word> rows) const {
    std::fill(rows.begin(), rows.end(), 0);
    for (size_t i = 0, count = rows.size() * 64 / pieces_; i < count; ++i) {
      const size_t bit = i * pieces_ + HotPosition(begin + i);
      rows[bit / 64] = Word{1} << (bit % 64);
    }
  }

  // s * (-f)^power, for the mask's fraction f. s is 1 where party 1 holds the hot bit.
  void SignedPowers(size_t begin, size_t count, const Word* party1_rows) {
    Word* signs = Factors(0, begin);
    for (size_t i = 0; i < count; ++i) {
      const size_t bit = i * pieces_ + HotPosition(begin + i);
      signs[i] = 2 * (party1_rows[bit / 64] >> (bit % 64) & 1) - 1;
    }
    const Word *l1 = &x_.first[begin], *l2 = &x_.second[begin];
    const auto fill = [&]<int kPower>(std::integral_constant<int, kPower>) {
      if (kPower > spec_.degree) return;
      ForEachLane(count, [=, out = Factors(kPower, begin), bits = spec_.piece_bits](size_t i) {
        const Word power = PowersOfFraction(l1[i] + l2[i], bits)[kPower];
        out[i] = signs[i] * (kPower % 2 == 0 ? power : -power);
      });
    };
    fill(std::integral_constant<int, 1>());
    fill(std::integral_constant<int, 2>());
    fill(std::integral_constant<int, 3>());
  }

  // An evaluator's shares of s times the right polynomial, in powers of the mask's fraction.
  void Coefficients(PartyId party, size_t begin, size_t count, const Word* rows,
                    const PieceTable& table, Word* out) const {
    const Word* m = &x_.first[begin];
    const int piece_bits = spec_.piece_bits;
    table.LookUp({m, count}, piece_bits, rows, out);
    const Word sign = party == kFirstEvaluator ? 1 : -1, centre = party == kFirstEvaluator;
    ForEachLane(count, [=](size_t i) {
      const Terms c = {out[i], out[kSlice + i], out[2 * kSlice + i], out[3 * kSlice + i]};
      const Terms shifted = Shifted(c, PowersOfFraction(m[i], piece_bits));
      for (int t = 0; t < kTerms; ++t) {
        out[t * kSlice + i] = (sign * shifted[t] >> kPrecision) + centre;
      }
    });
  }

  const Spline spec_;
  const size_t pieces_;
  const Share& x_;
};

}  // namespace

int Spline::input_bits() const { return piece_bits + std::countr_zero(pieces->size()); }

// Rounds where the protocol does, so that a check sees errors of the real size.
bool Spline::Plain(const WordCall& call) const {
  call.Fill([&, x = call.input(0)](size_t i) {
    const Word noise = call.Noise(i);
    const Word mask = noise >> 1 >> (63 - piece_bits);  // Its fraction.
    const Word masked = x[i] + mask;
    const Polynomial& p = (*pieces)[(masked >> piece_bits) % pieces->size()];
    Terms c;
    std::ranges::copy(p, c.begin());
    const Terms shifted = Shifted(c, PowersOfFraction(masked, piece_bits));
    const Terms powers = PowersOfFraction(mask, piece_bits);
    Word sum = 0;
    for (int power = 0; power <= degree; ++power) {
      // Each of the two evaluators drops a fraction of its share.
      const Word dropped = noise >> 8 * power & LowMask(kPrecision);
      const Word term = static_cast<int64_t>(shifted[power] - dropped) >> kPrecision;
      sum += (term + 1) * (power % 2 == 0 ? powers[power] : -powers[power]);
    }
    return sum;
  });
  return true;
}

ProtocolCost Spline::Cost(size_t size) const {
  int64_t terms = 0;
  for (int power = 0; power <= degree; ++power) {
    terms += static_cast<int64_t>(PackedBytes(size, bits - TermPosition(power)));
  }
  return {.dealt_bytes = static_cast<int64_t>(size * pieces->size() / 8) + terms,
          .swapped_bytes = terms,
          .scratch_bytes = static_cast<int64_t>((degree + 1) * size * sizeof(Word))};
}

std::unique_ptr<Protocol> Spline::Start(ShareInputs inputs) const {
  return std::make_unique<Evaluating>(*this, *inputs[0]);
}

}  // namespace tercet::mpc
