# tercet_folder(FOLDER [USES folder...] [LINKS target...] [OPTIMIZE level] [APART file...])
#
# Makes a static library of one folder, so that mpc/ring is the target tercet_mpc_ring. USES names
# the folders that it may include, with all that those may. They must have been declared before it,
# and tools/layers.py holds the includes to that.
#
# Most files spend their time in headers, so a folder compiles as one file, and its private names
# must differ. APART lists globs of files that compile alone.
function(tercet_folder folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "OPTIMIZE" "USES;LINKS;APART")
  file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/${folder})
  string(REPLACE / _ name tercet_${path})
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cc)
  list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PUBLIC ${arg_LINKS})
  tercet_uses(${name} ${path} PUBLIC ${arg_USES})

  set_target_properties(${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  list(TRANSFORM arg_APART PREPEND ${folder}/)
  file(GLOB apart ${arg_APART} "")
  set_source_files_properties(${apart} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  if(DEFINED arg_OPTIMIZE AND NOT TERCET_SANITIZE)
    target_compile_options(${name} PRIVATE -O${arg_OPTIMIZE})
  endif()
endfunction()

# tercet_uses(TARGET FOLDER PUBLIC|PRIVATE folder...): links the folders, and records that in
# layers.txt.
file(WRITE ${PROJECT_BINARY_DIR}/layers.txt "")
function(tercet_uses name path scope)
  foreach(folder IN LISTS ARGN)
    string(REPLACE / _ used tercet_${folder})
    if(NOT TARGET ${used})
      message(FATAL_ERROR "${path} uses ${folder}, which is not declared before it")
    endif()
    target_link_libraries(${name} ${scope} ${used})
  endforeach()
  list(JOIN ARGN " " used)
  file(APPEND ${PROJECT_BINARY_DIR}/layers.txt "${path} ${used}\n")
endfunction()

# tercet_library(NAME SOURCES glob... DEPS target...): a static library for the tests.
function(tercet_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;DEPS")
  file(GLOB sources CONFIGURE_DEPENDS ${arg_SOURCES})
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PUBLIC ${arg_DEPS})
  target_compile_options(${name} PRIVATE -O1)
  set_target_properties(${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endfunction()

# tercet_proto(NAME FILES x.proto... [GRPC] DEPS target...): included as "proto/x.pb.h".
function(tercet_proto name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "GRPC" "" "FILES;DEPS")
  set(root ${PROJECT_BINARY_DIR}/generated)
  file(MAKE_DIRECTORY ${root})
  foreach(file IN LISTS arg_FILES)
    file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/${file})
    string(REGEX REPLACE "\\.proto$" "" stem ${root}/${path})
    set(outputs ${stem}.pb.cc ${stem}.pb.h)
    set(flags --cpp_out=${root})
    if(arg_GRPC)
      list(APPEND outputs ${stem}.grpc.pb.cc ${stem}.grpc.pb.h)
      list(APPEND flags --grpc_out=${root}
           --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin>)
    endif()
    add_custom_command(OUTPUT ${outputs} DEPENDS ${file}
                       COMMAND protobuf::protoc ${flags} -I${PROJECT_SOURCE_DIR} ${path}
                       WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    list(APPEND sources ${outputs})
  endforeach()
  add_library(${name} STATIC ${sources})
  target_compile_options(${name} PRIVATE -w -O1)
  target_include_directories(${name} SYSTEM PUBLIC ${root})
  target_link_libraries(${name} PUBLIC protobuf::libprotobuf ${arg_DEPS})
endfunction()

# tercet_test(NAME SOURCES glob... DEPS target...): one GoogleTest program, run whole by ctest.
function(tercet_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;DEPS")
  file(GLOB sources CONFIGURE_DEPENDS ${arg_SOURCES})
  add_executable(${name} ${sources})
  target_compile_options(${name} PRIVATE -O0) # Halves the time that test files take to compile.
  target_compile_definitions(${name} PRIVATE TERCET_CASES="${PROJECT_SOURCE_DIR}/tests/cases")
  target_link_libraries(${name} PRIVATE ${arg_DEPS} GTest::gmock GTest::gtest_main)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests
                        UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 6)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 900)
endfunction()

# tercet_test_on_slow_link(NAME [argument...]): runs those tests again, with plans that save rounds.
function(tercet_test_on_slow_link name)
  add_test(NAME ${name}_on_slow_link COMMAND ${name} ${ARGN})
  set_tests_properties(${name}_on_slow_link PROPERTIES TIMEOUT 900
                       ENVIRONMENT TERCET_TEST_LINK=10ms,1Gbit)
endfunction()

# tercet_test_with_four_parties(NAME [argument...]): likewise, by a quartet on either link.
function(tercet_test_with_four_parties name)
  foreach(link IN ITEMS loopback 10ms,1Gbit)
    add_test(NAME ${name}_with_four_parties_${link} COMMAND ${name} ${ARGN})
    set_tests_properties(${name}_with_four_parties_${link} PROPERTIES TIMEOUT 900
                         ENVIRONMENT "TERCET_TEST_PARTIES=4;TERCET_TEST_LINK=${link}")
  endforeach()
endfunction()
