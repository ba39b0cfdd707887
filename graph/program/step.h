// What a program is made of.
#pragma once

#include <variant>
#include <vector>

#include "graph/program/local_steps.h"
#include "mpc/checked/protocol.h"

namespace tercet::graph {

using SlotId = int32_t;

template <typename T>
concept Sending = mpc::Interactive<T> || mpc::checked::Interactive<T>;

// A primitive that lacks a part of its definition cannot be listed.
template <typename... Primitives>
requires((step::Local<Primitives> ||
          Sending<Primitives>)&&...) using OneOf = std::variant<Primitives...>;

// Digests hold a primitive's position here, so new ones go last.
using Operation =
    OneOf<step::Gather, step::Scatter, step::Take, step::Spread, step::Concat, step::Sum,
          step::CumSum, step::Add, step::Scale, step::Constant, step::Convert, step::ShiftDown,
          step::ShiftSum, step::Product, mpc::Rescale, mpc::Extend, mpc::Inject, mpc::IsNegative,
          mpc::Rectify, mpc::Select, mpc::OneHot, mpc::Spline, step::SumOfSquares, step::Overwrite,
          mpc::Multiply, mpc::Tree, mpc::TreeOfSquares, mpc::checked::ShiftDown,
          mpc::checked::ShiftSum, mpc::checked::Rescale, mpc::checked::Extend, mpc::checked::Inject,
          mpc::checked::IsNegative, mpc::checked::Rectify, mpc::checked::Select,
          mpc::checked::OneHot, mpc::checked::Spline, mpc::checked::Multiply>;

struct Step {
  Operation operation;
  std::vector<SlotId> inputs;
  SlotId output = 0;
  int32_t origin = 0;  // In Program::origins.
  // Equal for the steps of one pass through a node, and different from its neighbours'.
  int32_t phase = 0;
};

}  // namespace tercet::graph
