find_package(hwy REQUIRED)
tercet_library(tercet_mpc SOURCES *.cc
               DEPS absl::status absl::statusor absl::strings absl::str_format absl::synchronization
                    absl::flat_hash_map OpenSSL::Crypto hwy::hwy Threads::Threads)
if(NOT TERCET_SANITIZE)
  target_compile_options(tercet_mpc PRIVATE -O3)
endif()
