tercet_test(server_test SOURCES *_test.cc DEPS tercet_server tercet_client)
