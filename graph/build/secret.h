#pragma once

#include "graph/program/step.h"

namespace tercet::graph {

// A secret tensor of fixed-point numbers, as far as a program's author knows it.
struct Secret {
  SlotId slot = 0;
  int scale = 0;
  double bound = 0;
};

}  // namespace tercet::graph
