tercet_test(conformance_test SOURCES *.cc DEPS tercet_graph tercet_test_support)
