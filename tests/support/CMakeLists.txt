tercet_library(tercet_test_parties SOURCES local_parties.cc run_program.cc DEPS tercet_engine)
if(TARGET tercet_graph)
  tercet_library(tercet_test_support SOURCES run_model.cc DEPS tercet_test_parties tercet_graph)
endif()
