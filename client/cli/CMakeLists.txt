file(GLOB sources CONFIGURE_DEPENDS *.cc)
list(FILTER sources EXCLUDE REGEX "/(main|arguments)\\.cc$")
tercet_library(tercet_commands SOURCES ${sources} DEPS tercet_client tercet_files tercet_gateway)
target_compile_options(tercet_commands PRIVATE -O1)

add_executable(tercet main.cc arguments.cc)
target_link_libraries(tercet PRIVATE tercet_commands)
target_compile_definitions(tercet PRIVATE TERCET_VERSION="${PROJECT_VERSION}")

# These are header-only libraries at their slowest to compile, and never where the time goes.
set_source_files_properties(arguments.cc json.cc PROPERTIES COMPILE_OPTIONS -O0)
