tercet_test(conformance_test SOURCES conformance_test.cc DEPS tercet_graph tercet_test_support)
if(TARGET tercet_files)
  tercet_test(cases_test SOURCES cases_test.cc DEPS tercet_graph tercet_test_support tercet_files)
endif()
