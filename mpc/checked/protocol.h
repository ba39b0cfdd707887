// A quartet's protocols. Each means what a trio's namesake does, and obeys Party's rule.
//
// Some work on halves: the evaluators know one and the dealers the other, and the two add up to the
// secret. As a sum, a half is a party's dealing word, and its evaluating word if it is first.
#pragma once

#include "mpc/masked/protocol.h"

namespace tercet::mpc::checked {

class Party;

// As mpc::Protocol, but all four parties call both Send and Receive.
class Protocol {
 public:
  virtual ~Protocol() = default;

  virtual void Send(Party& /*party*/, int /*round*/) {}
  virtual void Receive(Party& /*party*/, int /*round*/) {}
  virtual void Conclude(Party& /*party*/) {}

  size_t bytes() const { return result_.bytes() + scratch_.size() * sizeof(Word); }
  Share TakeResult() { return std::move(result_); }

 protected:
  Protocol(Form form, size_t size, size_t scratch_words = 0)
      : result_(Share::Uninitialized(form, size, kQuartet)), scratch_(scratch_words) {}

  Share result_;
  Words scratch_;
};

template <typename T>
concept Interactive = Primitive<T> && requires(const T& protocol, ShareInputs inputs) {
  { protocol.Cost(size_t{}) } -> std::same_as<ProtocolCost>;
  { protocol.Start(inputs) } -> std::same_as<std::unique_ptr<Protocol>>;
};

// What is known of a sum, which saves sending.
enum class SumKind : uint8_t {
  kAny,
  kEvaluated,  // Its dealing words are 0.
  kHalves,
};

#define TERCET_CHECKED_PROTOCOL         \
  ProtocolCost Cost(size_t size) const; \
  std::unique_ptr<Protocol> Start(ShareInputs inputs) const

#define TERCET_MEANS_ITS_SPEC                                         \
  static constexpr Forms kForms = decltype(spec)::kForms;             \
  bool IsWorkable() const { return spec.IsWorkable(); }               \
  bool Plain(const WordCall& call) const { return spec.Plain(call); } \
  TERCET_CHECKED_PROTOCOL

struct Rescale {
  mpc::Rescale spec;
  SumKind input;

  static constexpr Forms kForms = mpc::Rescale::kForms;
  bool IsWorkable() const { return spec.IsWorkable(); }
  bool Plain(const WordCall& call) const;
  TERCET_CHECKED_PROTOCOL;
};
struct Extend {
  mpc::Extend spec;
  TERCET_MEANS_ITS_SPEC;
};
struct Inject {
  mpc::Inject spec;
  TERCET_MEANS_ITS_SPEC;
};
struct IsNegative {
  mpc::IsNegative spec;
  TERCET_MEANS_ITS_SPEC;
};
struct Rectify {
  mpc::Rectify spec;
  SumKind input;
  TERCET_MEANS_ITS_SPEC;
};
struct Select {
  mpc::Select spec;
  TERCET_MEANS_ITS_SPEC;
};
struct OneHot {
  mpc::OneHot spec;
  TERCET_MEANS_ITS_SPEC;
};

// Only without a shift, which would round by the shares. Its result is kEvaluated.
struct Multiply {
  mpc::Multiply spec;

  static constexpr Forms kForms = mpc::Multiply::kForms;
  bool IsWorkable() const { return spec.IsWorkable() && spec.shift == 0; }
  bool Plain(const WordCall& call) const { return spec.Plain(call); }
  TERCET_CHECKED_PROTOCOL;
};

// A sum that is valid in shift + bits, to the halves of its quotient: unbiased, within 1.5 units.
struct ShiftSum {
  int shift;
  int bits;

  static constexpr Forms kForms{.input = Form::kSum, .by_element = true};
  bool IsWorkable() const { return shift >= 1 && IsRing(bits) && shift + bits <= kSumBits; }
  bool Plain(const WordCall& call) const;
  TERCET_CHECKED_PROTOCOL;
};

// A masked value that is valid in `bits`, rounded as in a trio. It takes no round.
struct ShiftDown {
  int shift;
  int bits;

  static constexpr Forms kForms{.input = Form::kMasked, .by_element = true};
  bool IsWorkable() const { return shift >= 1 && shift < bits && IsRing(bits); }
  bool Plain(const WordCall& call) const;
  TERCET_CHECKED_PROTOCOL;
};

// The spline divided by 2^shift, as a kEvaluated sum that is valid in spec.bits - shift. A trio
// rounds shares, which the two runs would do differently, so this takes Horner's rule.
struct Spline {
  mpc::Spline spec;
  int shift;

  static constexpr Forms kForms = mpc::Spline::kForms;
  bool IsWorkable() const;
  bool Plain(const WordCall& call) const;
  TERCET_CHECKED_PROTOCOL;
};

#undef TERCET_MEANS_ITS_SPEC
#undef TERCET_CHECKED_PROTOCOL

}  // namespace tercet::mpc::checked
