// NumPy's .npy format.
#pragma once

#include <string>
#include <string_view>

#include "tercet/tensor.h"

namespace tercet::files {

// Takes format versions 1 to 3, every boolean, integer and float type up to 64 bits, both byte
// orders and both memory orders. Anything else is InvalidArgument.
absl::StatusOr<Tensor> ParseNpy(std::string_view file);

std::string ToNpy(const Tensor& tensor);

}  // namespace tercet::files
