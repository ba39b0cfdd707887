tercet_proto(tercet_graph_proto FILES graph.proto)
