# find_package(tercet) defines the target tercet::client.
include(CMakeFindDependencyMacro)
find_dependency(absl)
include(${CMAKE_CURRENT_LIST_DIR}/tercet-targets.cmake)
