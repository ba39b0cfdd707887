# Programs, and the builder and mathematics that write them. No protobuf, no ONNX.
tercet_folder(tensor USES mpc/ring)
target_include_directories(tercet_graph_tensor PUBLIC include)
tercet_folder(program USES graph/tensor mpc/checked APART local_steps.cc)
if(NOT TERCET_SANITIZE)
  set_source_files_properties(program/local_steps.cc PROPERTIES COMPILE_OPTIONS -O3) # To vectorise.
endif()
tercet_folder(runtime USES graph/program)
tercet_folder(circuit USES graph/program LINKS absl::flat_hash_set OPTIMIZE 1)
tercet_folder(overflow USES graph/circuit OPTIMIZE 1)
tercet_folder(builder USES graph/overflow OPTIMIZE 1)
tercet_folder(math USES graph/builder OPTIMIZE 1)

# Models as parties see them. These folders leave the heavy work to those above.
tercet_folder(node USES graph/builder LINKS tercet_graph_proto OPTIMIZE 1)
tercet_folder(ops USES graph/node graph/math OPTIMIZE 1)
file(GLOB classical ops/ml_*.cc)
file(GLOB neural ops/*.cc)
set_source_files_properties(${neural} PROPERTIES UNITY_GROUP neural)
set_source_files_properties(${classical} PROPERTIES UNITY_GROUP classical)
set_target_properties(tercet_graph_ops PROPERTIES UNITY_BUILD_MODE GROUP)
tercet_folder(model USES graph/ops OPTIMIZE 1)
tercet_folder(rows USES graph/model LINKS absl::node_hash_map OPTIMIZE 1)
tercet_folder(compiler USES graph/rows OPTIMIZE 1)
tercet_folder(generation USES graph/compiler graph/runtime OPTIMIZE 1)

# The owner's side, which no party links.
find_package(ONNX REQUIRED)
tercet_folder(import USES graph/model LINKS onnx_proto OPTIMIZE 1)
tercet_folder(analysis USES graph/generation OPTIMIZE 1)
find_package(nlohmann_json REQUIRED)
tercet_folder(folder USES graph/import LINKS nlohmann_json::nlohmann_json OPTIMIZE 0)
tercet_folder(owner USES graph/folder graph/analysis OPTIMIZE 1)
