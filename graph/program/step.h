#pragma once

#include <cstdint>

namespace tercet::graph {

using SlotId = int32_t;

struct Step {};

}  // namespace tercet::graph
