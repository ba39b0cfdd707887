// The masked form is that of Chaudhari, Choudhury, Patra and Suresh, "ASTRA: High Throughput 3PC
// over Rings with Application to Secure Prediction", CCSW 2019 (eprint 2019/429).
#pragma once

#include "mpc/channel/roles.h"
#include "mpc/ring/ring.h"

namespace tercet::mpc {

// How a secret x is spread over the parties. Only the low bits that its format names are
// meaningful: protocols ignore the rest, and never send it.
enum class Form : uint8_t {
  // x = m - l1 - l2. The dealer holds (l1, l2) and evaluator i holds (m, li).
  kMasked,
  // The parties hold a, x + a and x - a: all that a product needs, in half the memory.
  kOperand,
  // The three parties' words add up to x. Products come out in this form.
  kSum,
};

// A product, and a sum that is shifted, are right in one bit less than a word.
inline constexpr int kSumBits = 63;

constexpr int WordsPerElement(Form form, int parties) {
  return (form == Form::kMasked ? 2 : 1) + (parties == kQuartet ? 1 : 0);
}

// A party's operand from its two masked components: with a = l2 - l1, it is a, x + a or x - a.
constexpr Word OperandWord(PartyId party, Word first, Word second) {
  return party == kDealer ? second - first : first - 2 * second;
}

// A quartet's two operands from its three masked components, for which see mpc/checked/party.h.
constexpr Word DealingOperand(Word a, Word b) { return OperandWord(kDealer, a, b); }
constexpr Word EvaluatingOperand(Word a, Word b, Word c) {
  return OperandWord(kFirstEvaluator, -a - b, c);
}

// One party's part of a flat secret tensor.
struct Share {
  static Share Uninitialized(Form form, size_t size, int parties = kTrio) {
    const int words = WordsPerElement(form, parties);
    return {form, Words(size), Words(words > 1 ? size : 0), Words(words > 2 ? size : 0)};
  }
  // A masked sharing of public zeros, the same at every party.
  static Share Zeros(size_t size, int parties = kTrio) {
    return {Form::kMasked, Words::Zeros(size), Words::Zeros(size),
            Words::Zeros(parties == kQuartet ? size : 0)};
  }

  size_t size() const { return first.size(); }
  size_t bytes() const { return (first.size() + second.size() + third.size()) * sizeof(Word); }

  Form form = Form::kMasked;
  // Those beyond WordsPerElement are empty.
  Words first, second, third;
};

// A linear map is applied to each of these alike.
inline std::span<Words Share::*const> ComponentsOf(const Share& share) {
  static constexpr Words Share::*kAll[] = {&Share::first, &Share::second, &Share::third};
  return std::span(kAll).first(1 + (share.second.size() > 0) + (share.third.size() > 0));
}

}  // namespace tercet::mpc
