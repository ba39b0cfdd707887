find_package(gRPC REQUIRED)

tercet_proto(tercet_gateway_proto FILES inference.proto GRPC DEPS gRPC::grpc++)
tercet_library(tercet_gateway SOURCES *.cc DEPS tercet_gateway_proto tercet_client tercet_files tercet_wire)
target_compile_definitions(tercet_gateway PRIVATE TERCET_VERSION="${PROJECT_VERSION}")
