// Runs a model as a deployment would, and reads each row's fate.
#pragma once

#include "graph/analysis/reference.h"
#include "graph/compiler/compile.h"
#include "graph/model/overflow_tests.h"
#include "tests/support/run_program.h"
#include "tests/support/test_link.h"
#include "tests/support/text_model.h"

namespace tercet::graph {

inline constexpr double kLimit = 0x1p22;

// A weight that the text names as an input.
struct NamedWeight {
  std::string name;
  Tensor values;
};

inline Model Deployed(const std::string& text, const std::vector<NamedWeight>& weights = {}) {
  onnx::ModelProto file = Parse(text);
  for (const auto& [name, values] : weights) {
    onnx::TensorProto& tensor = *file.mutable_graph()->add_initializer();
    tensor.set_name(name);
    tensor.set_data_type(onnx::TensorProto::FLOAT);
    tensor.mutable_dims()->Add(values.shape().begin(), values.shape().end());
    tensor.mutable_float_data()->Add(values.values().begin(), values.values().end());
  }
  Model model = TryImport(file).value();
  AddWeightNorms(model);
  return model;
}

class FlaggedJob {
 public:
  FlaggedJob(const Model& model, const std::vector<Tensor>& inputs, int64_t memory_limit = 0) {
    PlainJob job = MakePlainJob(model.graph.signature(), inputs).value();
    job.shape.memory_limit = memory_limit;
    job.shape.link = testing::TestLink();
    job.shape.parties = testing::TestParties();
    program_ = Compile(model.graph, job.shape).value();
    run_ = testing::RunProgram(*program_, model.weights, job.inputs).value();
    expected_ = RunReference(model, job).value()[0];
    EXPECT_EQ(run_.bytes, program_->plan.cost.bytes);
    EXPECT_EQ(run_.peak_share_bytes, program_->plan.peak_share_bytes);
  }

  const Program& program() const { return *program_; }
  const std::optional<Suspect>& failure(int64_t row) const { return run_.failures.at(row); }
  std::string failed_node(int64_t row) const {
    return failure(row) ? program_->origins[failure(row)->origin].name : "";
  }

  // The largest magnitude in the reference's row of the first output.
  double largest(int64_t row) const {
    double most = 0;
    for (int64_t i = 0; i < width(); ++i) most = std::max(most, std::abs(Expected(row, i)));
    return most;
  }

  // A row that passed is right to within the error. One that failed holds nothing but the marker.
  ::testing::AssertionResult IsRightOrWithheld(int64_t row, double error) const {
    const Port& port = program_->outputs[0];
    const int64_t marker = -(int64_t{1} << (port.encoding.width - 1));
    for (int64_t i = 0; i < width(); ++i) {
      const int64_t got = run_.integers.at(port.name)[row * width() + i];
      const double value = std::ldexp(static_cast<double>(got), -port.encoding.scale);
      if (failure(row) ? got == marker : std::abs(value - Expected(row, i)) <= error) continue;
      return ::testing::AssertionFailure()
             << "row " << row << " has " << value << " for " << Expected(row, i) << " at " << i;
    }
    return ::testing::AssertionSuccess();
  }

 private:
  int64_t width() const { return expected_.size() / std::ssize(run_.failures); }
  double Expected(int64_t row, int64_t i) const { return expected_.values()[row * width() + i]; }

  std::shared_ptr<const Program> program_;
  testing::PrivateRun run_;
  Tensor expected_;
};

}  // namespace tercet::graph
