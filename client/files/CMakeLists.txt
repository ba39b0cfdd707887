find_package(PkgConfig REQUIRED)
pkg_check_modules(RE2 REQUIRED IMPORTED_TARGET re2)
pkg_check_modules(STB REQUIRED IMPORTED_TARGET stb)
find_library(CSV_LIBRARY csv REQUIRED)

tercet_library(tercet_files SOURCES *.cc DEPS tercet_client absl::strings)
target_link_libraries(tercet_files PRIVATE PkgConfig::RE2 PkgConfig::STB ${CSV_LIBRARY})
