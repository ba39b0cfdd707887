#pragma once

#include <filesystem>

#include "tercet/tensor.h"

namespace onnx {
class TensorProto;
}

namespace tercet::graph {

// External data is read only from regular files under `folder`, so never if that is empty.
// bfloat16 comes back as float32.
absl::StatusOr<Tensor> ReadOnnxTensor(const onnx::TensorProto& message,
                                      const std::filesystem::path& folder);

}  // namespace tercet::graph
