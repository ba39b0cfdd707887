# Only these tests link libonnx, for its parser of ONNX's text format.
find_package(ONNX REQUIRED)
tercet_test(graph_test SOURCES *.cc DEPS tercet_graph tercet_test_support onnx)
target_compile_definitions(graph_test PRIVATE TERCET_DOCS="${PROJECT_SOURCE_DIR}/docs")
set_target_properties(graph_test PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
