# Built by `./dev bench`, which installs oneDNN.
find_library(DNNL dnnl)
if(DNNL)
  find_package(OpenMP REQUIRED COMPONENTS CXX)
  add_executable(ring_product_bench EXCLUDE_FROM_ALL ring_product_bench.cc)
  target_link_libraries(ring_product_bench PRIVATE tercet_mpc ${DNNL} OpenMP::OpenMP_CXX)
endif()
