# Programs, and the builder and mathematics that write them. No protobuf, no ONNX.
tercet_library(tercet_engine SOURCES tensor.cc shape.cc encoding.cc program/*.cc build/*.cc math/*.cc
               DEPS tercet_mpc absl::flat_hash_set)
target_include_directories(tercet_engine PUBLIC include)
