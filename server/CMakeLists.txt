find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(prometheus-cpp REQUIRED)
find_package(spdlog REQUIRED)
find_library(GRPC_REFLECTION grpc++_reflection REQUIRED)

tercet_library(tercet_server SOURCES *.cc
               DEPS tercet_wire tercet_graph ${GRPC_REFLECTION} nlohmann_json::nlohmann_json
                    prometheus-cpp::pull spdlog::spdlog)
target_compile_definitions(tercet_server PUBLIC TERCET_VERSION="${PROJECT_VERSION}")
# The time goes to gRPC and the kernels, not here, and -O1 compiles a third faster.
target_compile_options(tercet_server PRIVATE -O1)

add_executable(tercet-party main/main.cc)
target_compile_options(tercet-party PRIVATE -O0)
target_link_libraries(tercet-party PRIVATE tercet_server CLI11::CLI11)
