#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "graph/ops/common.h"

namespace tercet::graph {
namespace {

Value MatMul(Builder& b, Call& op) { return NumpyMatMul(b, op.In(0), op.In(1)); }

Value TimesTransposed(Builder& b, const Value& x, const Value& weights) {
  if (x.rank() != 1) return b.MatMulTransposed(x, weights);
  return b.Reshape(b.MatMulTransposed(b.Reshape(x, {1, x.size()}), weights), {weights.dim(0)});
}

Value Linear(Builder& b, Call& op) { return TimesTransposed(b, op.In(0), op.In(1)); }

Value Gemm(Builder& b, Call& op) {
  const int rank = op.In(0).rank();
  op.Require(op.In(1).rank() == 2 && (rank == 2 || op.opset() >= kBatchedGemmOpset),
             "its factors must be matrices");
  const Value x =
      op.Flag("transA") && rank > 1 ? MoveAxis(b, op.In(0), rank - 1, rank - 2) : op.In(0);
  const Value product =
      op.Flag("transB") ? TimesTransposed(b, x, op.In(1)) : NumpyMatMul(b, x, op.In(1));
  const Value scaled = Times(b, product, op.Float("alpha", 1));
  return op.Has(2) ? b.Add(scaled, Times(b, op.In(2), op.Float("beta", 1))) : scaled;
}

// An operand of Einsum. Letters label axes by their code, and the axes of an ellipsis are -1 for
// the last, -2 for the one before, and so on.
struct Term {
  Value value;
  Ints labels;
};

// `rank` sizes the ellipsis.
Ints ParseLabels(Call& op, const std::string& text, int64_t rank) {
  const size_t dots = text.find("...");
  const int64_t covered = dots == std::string::npos ? 0 : rank - (std::ssize(text) - 3);
  Ints labels;
  for (size_t i = 0; i < text.size(); ++i) {
    if (i == dots) {
      for (int64_t axis = -covered; axis < 0; ++axis) labels.push_back(axis);
      i += 2;
    } else if (op.Require(absl::ascii_isalpha(text[i]), "its equation is malformed")) {
      labels.push_back(text[i]);
    }
  }
  op.Require(labels.size() == rank, "its equation does not match its operands' ranks");
  return labels;
}

class Einsum {
 public:
  Einsum(Builder& b, Call& op) : b_(b), op_(op) {}

  Value Run() {
    Parse();
    if (!b_.ok()) return {};
    Term result = terms_[0];
    for (size_t i = 1; i < terms_.size(); ++i) {
      std::set<int64_t> needed(output_.begin(), output_.end());
      for (size_t later = i + 1; later < terms_.size(); ++later) {
        needed.insert(terms_[later].labels.begin(), terms_[later].labels.end());
      }
      result = Contract(result, terms_[i], needed);
    }
    Ints summed;
    for (int64_t label : std::set(result.labels.begin(), result.labels.end())) {
      if (!Has(output_, label)) summed.push_back(label);
    }
    const Value arranged = Arrange(result, {output_, summed});
    return b_.Reshape(summed.empty() ? arranged : b_.Sum(arranged, 1), Sizes(output_));
  }

 private:
  static bool Has(const Ints& labels, int64_t label) { return std::ranges::count(labels, label); }

  void Parse() {
    constexpr size_t kLongestEquation = 256;
    std::string equation = op_.String("equation", "");
    std::erase(equation, ' ');
    if (!op_.Require(equation.size() <= kLongestEquation, "its equation is too long")) return;
    const std::vector<std::string> sides = absl::StrSplit(equation, absl::MaxSplits("->", 1));
    const std::vector<std::string> operands = absl::StrSplit(sides[0], ',');
    op_.Require(operands.size() == op_.input_count(), "its equation does not match its operands");
    std::map<int64_t, int> uses;
    for (int i = 0; i < operands.size() && b_.ok(); ++i) {
      const Value& x = op_.In(i);
      terms_.push_back({x, ParseLabels(op_, operands[i], x.rank())});
      for (int axis = 0; axis < x.rank() && b_.ok(); ++axis) {
        const int64_t label = terms_.back().labels[axis];
        int64_t& size = sizes_.emplace(label, 1).first->second;
        op_.Require(size == 1 || x.dim(axis) == 1 || size == x.dim(axis), "its axes' sizes differ");
        if (size == 1) size = x.dim(axis);
        ++uses[label];
      }
    }
    for (const auto& [label, count] : uses) {
      if (label < 0 || (count == 1 && sides.size() == 1)) output_.push_back(label);
    }
    if (sides.size() == 1) return;
    const int64_t dots = sides[1].find("...") == std::string::npos ? 0 : std::ssize(output_) - 3;
    output_ = ParseLabels(op_, sides[1], std::ssize(sides[1]) + dots);
    for (int64_t label : output_) {
      op_.Require(uses.contains(label) && std::ranges::count(output_, label) == 1,
                  "its equation's output is malformed");
    }
  }

  Shape Sizes(const Ints& labels) {
    Shape sizes;
    for (int64_t label : labels) sizes.push_back(sizes_[label]);
    return sizes;
  }

  // One axis for each group of labels. A single view takes diagonals, permutes and broadcasts.
  Value Arrange(const Term& term, const std::vector<Ints>& groups) {
    const Shape own = StridesOf(term.value.shape());
    Shape shape;
    Shape strides;
    Shape merged;
    for (const Ints& group : groups) {
      merged.push_back(ElementCount(Sizes(group)));
      for (int64_t label : group) {
        shape.push_back(sizes_[label]);
        strides.push_back(0);
        for (int axis = 0; axis < own.size() && b_.ok(); ++axis) {
          if (term.labels[axis] == label && term.value.dim(axis) > 1) strides.back() += own[axis];
        }
      }
    }
    return b_.Reshape(b_.View(term.value, shape, strides, 0), merged);
  }

  Term Contract(const Term& x, const Term& y, const std::set<int64_t>& needed) {
    Ints batch, rows, columns, summed;
    for (const auto& [label, size] : sizes_) {
      const bool in_x = Has(x.labels, label);
      const bool in_y = Has(y.labels, label);
      if (!in_x && !in_y) continue;
      (!needed.contains(label) ? summed : !in_y ? rows : !in_x ? columns : batch).push_back(label);
    }
    const Value left = Arrange(x, {batch, rows, summed});
    const Value product = b_.MatMulTransposed(left, Arrange(y, {batch, columns, summed}));
    batch.insert(batch.end(), rows.begin(), rows.end());
    batch.insert(batch.end(), columns.begin(), columns.end());
    return {b_.Reshape(product, Sizes(batch)), batch};
  }

  Builder& b_;
  Call& op_;
  std::vector<Term> terms_;
  std::map<int64_t, int64_t> sizes_;
  Ints output_;
};

Value Contraction(Builder& b, Call& op) { return Einsum(b, op).Run(); }

}  // namespace

OperatorFamily ProductOperators() {
  return {"Matrix products",
          {{.name = "Einsum",
            .lower = Contraction,
            .attributes = "equation",
            .notes = "Operands are contracted from left to right.",
            .variadic = true},
           {"Gemm", Gemm, {kData, kData, kData}, "alpha beta transA transB broadcast"},
           {"MatMul", MatMul, {kData, kData}},
           {"tercet.Linear",
            Linear,
            {kData, kData},
            "",
            "MatMul by a weight that the owner has transposed."}}};
}

}  // namespace tercet::graph
