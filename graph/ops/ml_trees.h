// A tree ensemble's node, once the owner has prepared it.
#pragma once

#include <cstdint>

namespace tercet::graph {

// Of branches times features, and of leaves times targets.
inline constexpr int64_t kMostTreeEntries = int64_t{1} << 28;

enum TreeInput {
  kFeatures = 1,  // [branches, features], with one 1 in each row.
  kThresholds,
  kLeaves,
  kBase,
  kTreeLabels,
};

// The attribute "tests": what each branch asks of its feature. ONNX's other modes are these with
// the children swapped.
enum TreeTest { kAbove, kBelow, kEqual };

}  // namespace tercet::graph
