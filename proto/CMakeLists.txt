find_package(gRPC REQUIRED)

tercet_proto(tercet_graph_proto FILES graph.proto)
tercet_proto(tercet_service_proto FILES config.proto party.proto peer.proto storage.proto GRPC
             DEPS tercet_graph_proto gRPC::grpc++)

# What clients and parties share.
tercet_library(tercet_wire SOURCES *.cc DEPS tercet_service_proto tercet_mpc OpenSSL::SSL)
