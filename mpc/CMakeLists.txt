find_package(hwy REQUIRED)

# Highway includes a file once for each instruction set, so such files compile apart.
tercet_folder(base OPTIMIZE 3 APART simd.cc
              LINKS absl::status absl::statusor absl::strings absl::str_format absl::synchronization
                    absl::flat_hash_map OpenSSL::Crypto hwy::hwy Threads::Threads)
tercet_folder(ring USES mpc/base OPTIMIZE 3
              APART bit_planes.cc product_kernel.cc tiled_convolution.cc *_packing.cc)
tercet_folder(channel USES mpc/ring OPTIMIZE 3)
tercet_folder(masked USES mpc/channel OPTIMIZE 3)
tercet_folder(checked USES mpc/masked OPTIMIZE 3)
