// A model as its owner holds it.
#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "graph/program/link_profile.h"
#include "graph/tensor/encoding.h"
#include "graph/tensor/tensor.h"
#include "mpc/channel/roles.h"
#include "proto/graph.pb.h"
#include "tercet/model_options.h"
#include "tercet/tensor.h"

namespace tercet::graph {

inline constexpr uint32_t kGraphVersion = 1;

// Each calibrated format holds at least this many times the largest magnitude in the samples.
inline constexpr double kCalibrationMargin = 4;
// No sample or weight of a calibrated model may be larger.
inline constexpr double kLargestCalibrated = 0x1p37;

struct Model {
  proto::Graph graph;
  std::vector<Tensor> weights;  // By graph.weights().
  // A line for each thing that parties must see although it may have been fitted to data.
  std::vector<std::string> public_fitted;
  // Other sentences for the owner.
  std::vector<std::string> warnings;
  // The weights that are only compared with, each with the input that it is rounded like, if any.
  std::map<std::string, std::string> thresholds;
  // The file's values of weights that were moved to suit fixed point, for the float reference.
  std::map<std::string, Tensor> exact_weights;
  // What `check` and `inspect` plan for. Deployed parties choose their own.
  LinkProfile link;
  int parties = mpc::kTrio;
  // Where it came from, so that a refusal can try other options before it advises them.
  std::string file;
  ModelOptions options;
};

// A threshold beyond the values that it meets compares like one just beyond them.
inline Tensor Clamped(const Tensor& threshold, double limit) {
  std::vector<double> values;
  for (const double value : threshold.values()) values.push_back(std::clamp(value, -limit, limit));
  return MakeTensor(threshold.type(), threshold.shape(), std::move(values));
}

inline Encoding FromProto(const proto::Encoding& encoding) {
  return {encoding.scale(), encoding.width(), encoding.ordered_float(),
          proto::Encoding::Marks_IsValid(encoding.marks())
              ? static_cast<Encoding::Marks>(encoding.marks())
              : Encoding::kNothing};
}

inline proto::Encoding ToProto(const Encoding& encoding) {
  proto::Encoding message;
  message.set_scale(encoding.scale);
  message.set_width(encoding.width);
  message.set_ordered_float(encoding.ordered_float);
  message.set_marks(static_cast<proto::Encoding::Marks>(encoding.marks));
  return message;
}

}  // namespace tercet::graph
