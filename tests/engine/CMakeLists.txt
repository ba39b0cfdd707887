tercet_test(engine_test SOURCES *.cc DEPS tercet_test_parties)
