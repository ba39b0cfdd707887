#pragma once

#include <string_view>

#include "tercet/tensor.h"

namespace tercet::files {

// A serialised ONNX TensorProto, as in the .pb files of ONNX's test data.
absl::StatusOr<Tensor> ParseOnnxTensor(std::string_view file);

}  // namespace tercet::files
