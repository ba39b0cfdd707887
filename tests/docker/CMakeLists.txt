# Each exits 77, and says why, where its tools are missing.
if(NOT TERCET_SANITIZE)
  foreach(name IN ITEMS containers kubernetes)
    add_test(NAME ${name}_test COMMAND /usr/bin/python3 -B ${name}_test.py
             WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
    set_tests_properties(${name}_test PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 1200
                         ENVIRONMENT TERCET_BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
  endforeach()
endif()
