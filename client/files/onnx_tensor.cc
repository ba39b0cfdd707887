#include "client/files/onnx_tensor.h"

#include <climits>

#include "graph/import/onnx_tensor.h"
#include "onnx/onnx_pb.h"

namespace tercet::files {

absl::StatusOr<Tensor> ParseOnnxTensor(std::string_view file) {
  onnx::TensorProto message;
  if (file.size() > INT_MAX ||
      !message.ParseFromArray(file.data(), static_cast<int>(file.size())) ||
      !message.has_data_type()) {
    return absl::InvalidArgumentError("this is not an ONNX tensor; save it with onnx.save_tensor");
  }
  if (message.data_location() == onnx::TensorProto::EXTERNAL) {
    return absl::InvalidArgumentError("its data is in another file; save the tensor whole");
  }
  return graph::ReadOnnxTensor(message, {});
}

}  // namespace tercet::files
