tercet_test(gateway_test SOURCES *.cc DEPS tercet_gateway)
