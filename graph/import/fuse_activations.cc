// Exporters spell these functions out in many ways, and x^3 overflows where GELU does not.
#include <array>
#include <cmath>
#include <numbers>

#include "graph/import/passes.h"

namespace tercet::graph {
namespace {

using Cubic = std::array<double, 4>;  // From the constant term up.

constexpr int kMostLevels = 5;
constexpr double kTanhSlope = 0.7978845608;  // sqrt(2 / pi)
constexpr Cubic kTanhArgument = {0, kTanhSlope, 0, kTanhSlope * 0.044715};
constexpr Cubic kErfArgument = {0, 1 / std::numbers::sqrt2};

std::optional<Cubic> Times(const std::optional<Cubic>& p, const std::optional<Cubic>& q) {
  if (!p || !q) return {};
  Cubic product{};
  for (int i = 0; i < 4; ++i) {
    for (int j = 0; j < 4; ++j) {
      if ((*p)[i] == 0 || (*q)[j] == 0) continue;
      if (i + j > 3) return {};
      product[i + j] += (*p)[i] * (*q)[j];
    }
  }
  return product;
}

// Allows for constants that were rounded to float16.
bool IsNear(const std::optional<Cubic>& p, const Cubic& q) {
  const auto near = [](double a, double b) { return std::abs(a - b) <= 5e-4 * std::abs(b); };
  return p && std::ranges::equal(*p, q, near);
}

class ActivationMatcher {
 public:
  explicit ActivationMatcher(Draft& draft) : draft_(draft), wiring_(draft) {}

  // 0.5 * x * (1 + f(argument)), with the three factors in any order.
  void FuseGelu(const Node& f, const Cubic& argument, const char* approximate) {
    const Node* sum = wiring_.OnlyReader(f.output(0), "Add");
    if (sum == nullptr || draft_.Scalar(OtherInput(*sum, f.output(0))) != 1) return;
    std::vector<std::string> factors;
    for (std::string product = sum->output(0); factors.size() < 2;) {
      Node* times = wiring_.OnlyReader(product, "Mul");
      if (times == nullptr) return;
      factors.push_back(OtherInput(*times, product));
      product = times->output(0);
      for (const std::string& x : Candidates(factors)) {
        std::optional<Cubic> all = Cubic{1};
        for (const std::string& factor : factors) all = Times(all, Polynomial(factor, x));
        if (IsNear(all, {0, 0.5}) && IsNear(Polynomial(f.input(0), x), argument)) {
          Become(*times, "Gelu", {x});
          times->attributes["approximate"].strings = {approximate};
          return;
        }
      }
    }
  }

  // x * gate, where `x` is what the gate was computed from.
  void FuseGated(const Node& gate, const std::string& x, const char* op) {
    Node* times = wiring_.OnlyReader(gate.output(0), "Mul");
    if (times != nullptr && OtherInput(*times, gate.output(0)) == x) Become(*times, op, {x});
  }

  const Wiring& wiring() const { return wiring_; }

 private:
  std::vector<std::string> Candidates(std::vector<std::string> factors) const {
    for (size_t i = 0, count = factors.size(); i < count; ++i) {
      const Node* writer = wiring_.Writer(factors[i]);
      if (writer) factors.insert(factors.end(), {writer->input(0), writer->input(1)});
    }
    return factors;
  }

  // The tensor as a polynomial in x, if a few levels of arithmetic make it one.
  std::optional<Cubic> Polynomial(const std::string& tensor, const std::string& x,
                                  int levels = kMostLevels) const {
    if (const std::optional<double> scalar = draft_.Scalar(tensor)) return Cubic{*scalar};
    if (tensor == x) return Cubic{0, 1};
    const Node* node = wiring_.Writer(tensor);
    if (node == nullptr || levels == 0 || node->inputs.size() != 2) return {};
    std::optional<Cubic> p = Polynomial(node->input(0), x, levels - 1);
    const Tensor* constant = draft_.Constant(node->input(1));
    if (constant != nullptr && constant->size() == 1) {
      const double c = constant->values()[0];
      if (node->op == "Div") return Times(p, Cubic{1 / c});
      if (node->op == "Pow" && (c == 2 || c == 3)) return Times(p, c == 2 ? p : Times(p, p));
    }
    const std::optional<Cubic> q = Polynomial(node->input(1), x, levels - 1);
    if (node->op == "Mul") return Times(p, q);
    if (node->op != "Add" || !p || !q) return {};
    std::ranges::transform(*p, *q, p->begin(), std::plus());
    return p;
  }

  Draft& draft_;
  Wiring wiring_;
};

}  // namespace

void FuseActivations(Draft& draft) {
  ActivationMatcher matcher(draft);
  for (const Node& node : draft.nodes) {
    if (node.op == "Erf") matcher.FuseGelu(node, kErfArgument, "none");
    if (node.op == "Sigmoid") matcher.FuseGated(node, node.input(0), "Swish");
    if (node.op != "Tanh") continue;
    matcher.FuseGelu(node, kTanhArgument, "tanh");
    if (const Node* softplus = matcher.wiring().Writer(node.input(0), "Softplus")) {
      matcher.FuseGated(node, softplus->input(0), "Mish");
    }
  }
  Prune(draft);
}

}  // namespace tercet::graph
