#include "graph/program/fit_to_quartet.h"

#include <bit>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "graph/program/trim.h"
#include "graph/program/well_formed.h"

namespace tercet::graph {
namespace {

namespace checked = mpc::checked;
using checked::SumKind;

// Of a slot. Masked values and operands, as inputs are, agree in all their bits.
struct Agreed {
  int bits = 64;
  SumKind kind = SumKind::kAny;
  bool is_constant = false;  // Still as ShareConstant leaves one, so that a gate can read it.
};

struct Translated {
  Operation operation;
  Agreed result;
};

// Empty for a step that would break the rule.
class Translator {
 public:
  using Result = std::optional<Translated>;

  Translator(const Program& program, const Step& step, std::span<const Agreed> agreed)
      : program_(program), step_(step), agreed_(agreed) {}

  template <typename T>
  Result operator()(const T& operation) const {
    if constexpr (step::Linear<T>) return Translated{operation, Joined({})};
    return std::nullopt;
  }
  // An even factor pushes wrong bits out.
  Result operator()(const step::Add& add) const {
    return {{add, Joined({std::countr_zero(add.a_factor), std::countr_zero(add.b_factor)})}};
  }
  Result operator()(const step::Scale& scale) const {
    const mpc::Word any = std::reduce(scale.factors->begin(), scale.factors->end(), mpc::Word{0},
                                      std::bit_or<mpc::Word>());
    return {{scale, Joined({std::countr_zero(any)})}};
  }
  Result operator()(const step::Constant& constant) const {
    return {{constant, {.is_constant = true}}};
  }
  Result operator()(const step::Convert& convert) const {
    const bool from_masked = program_.slots[step_.inputs[0]].form == mpc::Form::kMasked;
    return {{convert, {.kind = from_masked ? SumKind::kEvaluated : SumKind::kAny}}};
  }
  Result operator()(const step::Product& product) const {
    return {{product, {std::min(product.bits, mpc::kSumBits)}}};
  }
  Result operator()(const step::SumOfSquares& squares) const {
    return {{squares, {mpc::kSumBits}}};
  }
  Result operator()(const step::ShiftDown& drop) const {
    return {{checked::ShiftDown{drop.shift, drop.bits}}};
  }
  Result operator()(const step::ShiftSum& drop) const {
    const int bits = std::min(input().bits, mpc::kSumBits) - drop.shift;
    return {{checked::ShiftSum{drop.shift, bits}, {bits, SumKind::kHalves}}};
  }
  Result operator()(const mpc::Rescale& rescale) const {
    if (rescale.shift + rescale.bits > input().bits) return std::nullopt;
    return {{checked::Rescale{rescale, input().kind}}};
  }
  Result operator()(const mpc::Rectify& rectify) const {
    if (rectify.bits > input().bits) return std::nullopt;
    return {{checked::Rectify{rectify, input().kind}, {rectify.bits}}};
  }
  Result operator()(const checked::Spline& spline) const {
    return {{spline, {spline.spec.bits - spline.shift, SumKind::kEvaluated}}};
  }
  Result operator()(const mpc::Multiply& gate) const {
    for (size_t f = 0; f < gate.factors.size(); ++f) {
      const bool is_public = gate.factors[f].kind == mpc::Multiply::Kind::kPublic;
      if (is_public && !agreed_[step_.inputs[f]].is_constant) return std::nullopt;
    }
    return {{checked::Multiply{gate}, {gate.bits, SumKind::kEvaluated}}};
  }
  Result operator()(const mpc::Extend& spec) const { return {{checked::Extend{spec}}}; }
  Result operator()(const mpc::Inject& spec) const { return {{checked::Inject{spec}}}; }
  Result operator()(const mpc::IsNegative& spec) const { return {{checked::IsNegative{spec}}}; }
  Result operator()(const mpc::Select& spec) const { return {{checked::Select{spec}}}; }
  Result operator()(const mpc::OneHot& spec) const { return {{checked::OneHot{spec}}}; }

 private:
  const Agreed& input() const { return agreed_[step_.inputs[0]]; }

  // Of a linear step, whose first inputs gain that many bits.
  Agreed Joined(std::array<int, 2> gains) const {
    Agreed joined = input();
    joined.bits = 64;
    for (size_t i = 0; i < step_.inputs.size(); ++i) {
      const Agreed& part = agreed_[step_.inputs[i]];
      joined.bits = std::min(joined.bits, part.bits + (i < gains.size() ? gains[i] : 0));
      joined.is_constant &= part.is_constant;
      if (part.kind != joined.kind) joined.kind = SumKind::kAny;
    }
    return joined;
  }

  const Program& program_;
  const Step& step_;
  const std::span<const Agreed> agreed_;
};

// A quartet's spline ends with a shift, which can be that of the Rescale that alone reads it.
void FuseSplines(Program& program) {
  std::vector<int> reads(program.slots.size());
  std::vector<mpc::Rescale*> rescales(program.slots.size());
  for (const SlotId result : program.Results()) ++reads[result];
  for (Step& step : program.steps) {
    for (const SlotId input : step.inputs) {
      ++reads[input];
      rescales[input] = std::get_if<mpc::Rescale>(&step.operation);
    }
  }
  for (Step& step : program.steps) {
    const auto* spline = std::get_if<mpc::Spline>(&step.operation);
    if (spline == nullptr) continue;
    mpc::Rescale* const rescale = reads[step.output] == 1 ? rescales[step.output] : nullptr;
    step.operation = checked::Spline{*spline, rescale ? std::exchange(rescale->shift, 0) : 0};
  }
}

}  // namespace

absl::Status FitToQuartet(Program& program) {
  FuseSplines(program);
  program.parties = mpc::kQuartet;
  for (Slot& slot : program.slots) slot.parties = mpc::kQuartet;
  std::vector<Agreed> agreed(program.slots.size());
  for (Step& step : program.steps) {
    Translator::Result translated = std::visit(Translator(program, step, agreed), step.operation);
    if (translated) step.operation = std::move(translated->operation);
    if (!translated || !IsWellFormed(program, step)) {
      const Origin& node = program.origins[step.origin];
      return absl::InvalidArgumentError(absl::StrCat(
          "node '", node.name, "' (", node.op, "): four parties cannot check how it is computed"));
    }
    agreed[step.output] = translated->result;
  }
  TrimToBitsRead(program);
  return absl::OkStatus();
}

}  // namespace tercet::graph
