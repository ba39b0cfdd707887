// Softmax for a slow link or a large tensor: masks are added and not chosen, and on a slow link
// trees give exponentials and inverses.
#pragma once

#include "graph/builder/builder.h"

namespace tercet::graph {

// Each score's distance from about the largest of its row. Cheap to copy.
class ScoreGaps {
 public:
  // Empty where gaps gain nothing, as for a small tensor on the loopback, and where the format has
  // no room for a mask.
  static std::optional<ScoreGaps> Of(Builder& b, const Value& scores, int axis);

  const Value& top() const { return top_; }
  // No row's terms add up to more.
  double largest_total() const;
  // exp(score - top). It is 0 where masked, but 1 throughout a row that a finite fill hides wholly.
  Value Terms(int scale) const;
  Value Total(const Value& terms) const;
  // 1 / total. A row of no terms may get any number within the bound.
  Value Inverse(const Value& total) const;

 private:
  ScoreGaps(Builder& b, int axis) : b_(&b), axis_(axis) {}

  double count() const { return static_cast<double>(gaps_.dim(axis_)); }

  Builder* b_;
  int axis_;
  Value top_, gaps_;
  std::optional<Value> uniform_rows_;
};

}  // namespace tercet::graph
