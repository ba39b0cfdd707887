find_package(hwy REQUIRED)
tercet_library(tercet_mpc SOURCES *.cc
               DEPS absl::status absl::statusor absl::strings absl::str_format absl::synchronization
                    absl::flat_hash_map OpenSSL::Crypto hwy::hwy Threads::Threads)
target_compile_options(tercet_mpc PRIVATE $<$<NOT:$<BOOL:${TERCET_SANITIZE}>>:-O3>)
