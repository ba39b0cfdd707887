tercet_library(tercet_client SOURCES *.cc DEPS tercet_wire tercet_graph)
target_include_directories(tercet_client PUBLIC include)
target_compile_options(tercet_client PRIVATE -O1) # Its loops over values are in mpc/ and graph/.

file(GLOB parts CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(part IN LISTS parts)
  cmake_path(GET part PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
