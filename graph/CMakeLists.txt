# Programs, and the builder and mathematics that write them. No protobuf, no ONNX.
tercet_library(tercet_engine SOURCES tensor.cc shape.cc encoding.cc program/*.cc build/*.cc math/*.cc
               DEPS tercet_mpc absl::flat_hash_set)
target_include_directories(tercet_engine PUBLIC include)
if(NOT TERCET_SANITIZE)
  set_source_files_properties(program/local_step.cc PROPERTIES COMPILE_OPTIONS -O3) # To vectorise.
endif()

# Models: import, operators, compilation and analysis.
find_package(ONNX REQUIRED)
tercet_library(tercet_graph SOURCES *.cc import/*.cc ops/*.cc analysis/*.cc
               DEPS tercet_engine tercet_graph_proto onnx_proto absl::flat_hash_map absl::strings)
get_target_property(sources tercet_graph SOURCES)
list(FILTER sources EXCLUDE REGEX "graph/(tensor|shape|encoding)\\.cc$")
set_target_properties(tercet_graph PROPERTIES SOURCES "${sources}")
# These many small files spend their time in headers, and leave the heavy work to the engine. So
# each group compiles as one, and its private names must differ.
foreach(group import/ operator ops/ ops/ml_)
  file(GLOB members ${group}*.cc)
  string(MAKE_C_IDENTIFIER ${group} name)
  set_source_files_properties(${members} PROPERTIES UNITY_GROUP ${name})
endforeach()
set_target_properties(tercet_graph PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
target_compile_options(tercet_graph PRIVATE -O1)
