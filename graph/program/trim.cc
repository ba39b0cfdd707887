#include "graph/program/trim.h"

#include "mpc/base/overloaded.h"

namespace tercet::graph {

void TrimToBitsRead(Program& program) {
  std::vector<int> read(program.slots.size());
  for (const SlotId result : program.Results()) read[result] = 64;
  for (auto step = program.steps.rbegin(); step != program.steps.rend(); ++step) {
    const int needed = read[step->output];
    const auto trim = [needed](int& bits) {
      bits = std::clamp(needed, 1, bits);
      return 64;
    };
    const int bits = std::visit(
        Overloaded{
            [&](mpc::Multiply& gate) { return trim(gate.bits); },
            [&](mpc::Tree& gate) { return trim(gate.bits); },
            [&](mpc::TreeOfSquares& squares) { return trim(squares.tree.bits); },
            [](mpc::Rescale& rescale) { return rescale.shift + rescale.bits; },
            [](mpc::Rectify& rectify) { return rectify.bits; },
            [&](step::ShiftSum& drop) { return needed + drop.shift; },
            [](mpc::checked::Rescale& rescale) { return rescale.spec.shift + rescale.spec.bits; },
            [](mpc::checked::Rectify& rectify) { return rectify.spec.bits; },
            [&](mpc::checked::ShiftSum& drop) {
              trim(drop.bits);
              return drop.shift + drop.bits;
            },
            [&]<typename T>(T&) { return step::Linear<T> ? needed : 64; }},
        step->operation);
    for (const SlotId input : step->inputs) read[input] = std::clamp(bits, read[input], 64);
  }
}

}  // namespace tercet::graph
