#include "tests/graph/builder/harness.h"

#include <random>

#include "graph/program/fit_to_link.h"
#include "graph/program/fit_to_quartet.h"
#include "graph/program/planner.h"
#include "graph/runtime/simulator.h"
#include "mpc/base/status_macros.h"

namespace tercet::testing {

Tensor Floats(Shape shape, std::vector<double> values) {
  for (double& value : values) value = std::round(value * 65536) / 65536;
  return graph::MakeTensor(DataType::kFloat64, std::move(shape), std::move(values));
}

Tensor Sweep(double from, double to, int64_t count) {
  std::vector<double> values;
  for (int64_t i = 0; i < count; ++i)
    values.push_back(std::lerp(from, to, static_cast<double>(i) / static_cast<double>(count - 1)));
  return Floats({count}, values);
}

Tensor GeometricSweep(double from, double to, int64_t count) {
  std::vector<double> values;
  for (int64_t i = 0; i < count; ++i)
    values.push_back(from *
                     std::pow(to / from, static_cast<double>(i) / static_cast<double>(count - 1)));
  return Floats({count}, values);
}

Tensor Normal(Shape shape, double deviation, unsigned seed) {
  std::mt19937 random(seed);
  std::normal_distribution<double> normal(0, deviation);
  std::vector<double> values(graph::ElementCount(shape));
  for (double& value : values) value = normal(random);
  return Floats(std::move(shape), values);
}

absl::StatusOr<graph::Program> ProgramOf(const Computation& computation,
                                         const std::vector<Tensor>& inputs, graph::Encoding format,
                                         const graph::LinkProfile& link) {
  graph::Circuit circuit({}, link, TestParties());
  graph::Builder builder(circuit);
  builder.set_format({format.scale, format.limit()});
  graph::Program& program = circuit.program();
  program.origins.resize(1);
  Values values;
  for (const Tensor& input : inputs) {
    graph::Port& port = program.inputs.emplace_back(
        graph::Port{"x", input.type(), input.shape(), graph::InputEncoding(input.type(), format)});
    values.push_back(builder.BindInput(port));
  }
  const graph::Value result = computation(builder, values);
  builder.Emit(result, program.outputs.emplace_back(graph::Port{"y"}));
  if (!builder.ok()) return builder.status();
  graph::RemoveDeadSteps(program);
  graph::FitToLink(program, link);
  if (circuit.for_quartet()) RETURN_IF_ERROR(graph::FitToQuartet(program));
  return std::move(program);
}

Results RunBothWays(const Computation& computation, const std::vector<Tensor>& inputs,
                    graph::Encoding format, const graph::LinkProfile& link) {
  graph::Builder plain;
  Results results{.reference = computation(plain, Values(inputs.begin(), inputs.end())).tensor()};
  EXPECT_TRUE(plain.ok()) << plain.status();
  absl::StatusOr<graph::Program> program = ProgramOf(computation, inputs, format, link);
  EXPECT_TRUE(program.ok()) << program.status();
  if (!program.ok()) return results;
  const graph::Plan& plan = program->plan = graph::MakePlan(*program, graph::Order::kFewestRounds);
  results.cost = plan.cost;

  const absl::StatusOr<graph::Simulation> simulation =
      graph::Simulate(*program, {}, inputs, nullptr);
  EXPECT_TRUE(simulation.ok() && !simulation->overflow) << "overflows " << simulation.status();
  if (simulation.ok() && !simulation->overflow) results.simulated = simulation->outputs[0];
  const absl::StatusOr<PrivateRun> run = RunProgram(*program, {}, inputs);
  EXPECT_TRUE(run.ok()) << run.status();
  if (!run.ok()) return results;
  EXPECT_EQ(run->bytes, plan.cost.bytes);
  EXPECT_EQ(run->rounds, plan.cost.rounds);
  EXPECT_EQ(run->peak_share_bytes, plan.peak_share_bytes);
  results.secret = run->outputs.at("y");
  return results;
}

double WorstError(const Tensor& got, const Tensor& expected) {
  if (got.shape() != expected.shape()) return INFINITY;
  double worst = 0;
  for (int64_t i = 0; i < got.size(); ++i) {
    const double want = expected.values()[i],
                 error = std::abs(got.values()[i] - want) / std::max(1.0, std::abs(want));
    if (!(error <= worst)) worst = std::isnan(error) ? INFINITY : error;
  }
  return worst;
}

}  // namespace tercet::testing
