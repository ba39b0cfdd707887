#include "mpc/ring.h"

#include <sys/mman.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <new>

namespace tercet::mpc {
namespace {

constexpr size_t kCacheLine = 64;
constexpr size_t kHugePage = 2 << 20;
constexpr size_t kRegionBytes = 64 << 20;
constexpr int kMostIdleRegions = 2;
#ifdef __SANITIZE_ADDRESS__
constexpr size_t kSmallestPooled = SIZE_MAX;  // So that the sanitizer sees each array's ends.
#else
constexpr size_t kSmallestPooled = 32 << 10;  // malloc is as good below this.
#endif

size_t RoundUp(size_t size, size_t step) { return (size + step - 1) / step * step; }

// Aligned to a region, and in huge pages where the kernel will give them.
char* Map(size_t bytes) {
  void* mapped = mmap(nullptr, bytes + kRegionBytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) throw std::bad_alloc();  // As operator new does for small arrays.
  const size_t skipped = -reinterpret_cast<uintptr_t>(mapped) % kRegionBytes;
  char* start = static_cast<char*>(mapped) + skipped;
  if (skipped > 0) munmap(mapped, skipped);
  munmap(start + bytes, kRegionBytes - skipped);
  madvise(start, bytes, MADV_HUGEPAGE);
  return start;
}

// Carves arrays from regions, always at the first gap that fits, so that arrays of any size reuse
// the same few pages.
class Pool {
 public:
  char* Take(size_t bytes) {
    const std::lock_guard lock(mutex_);
    // From the highest address, since later regions are mapped below earlier ones.
    auto gap = std::find_if(gaps_.begin(), gaps_.end(),
                            [=](const auto& entry) { return entry.second >= bytes; });
    if (gap == gaps_.end()) {
      gap = gaps_.emplace(Map(kRegionBytes), kRegionBytes).first;
    } else if (gap->second == kRegionBytes) {
      --idle_regions_;
    }
    char* start = gap->first + (gap->second -= bytes);
    if (gap->second == 0) gaps_.erase(gap);
    return start;
  }

  void Give(char* start, size_t bytes) {
    const std::lock_guard lock(mutex_);
    const auto starts_region = [](const char* address) {
      return reinterpret_cast<uintptr_t>(address) % kRegionBytes == 0;
    };
    if (const auto above = gaps_.find(start + bytes);
        above != gaps_.end() && !starts_region(above->first)) {
      bytes += above->second;
      gaps_.erase(above);
    }
    const auto below = gaps_.upper_bound(start);
    if (below != gaps_.end() && below->first + below->second == start && !starts_region(start)) {
      start = below->first;
      bytes += below->second;
      gaps_.erase(below);
    }
    if (bytes == kRegionBytes && idle_regions_ == kMostIdleRegions) {
      munmap(start, bytes);
      return;
    }
    idle_regions_ += bytes == kRegionBytes;
    gaps_.emplace(start, bytes);
  }

 private:
  std::mutex mutex_;
  std::map<char*, size_t, std::greater<>> gaps_;
  int idle_regions_ = 0;
};

Pool& ThePool() {
  static Pool* const pool = new Pool;
  return *pool;
}

}  // namespace

Words::Words(size_t size) : size_(size) {
  const size_t bytes = RoundUp(size * sizeof(Word), kCacheLine);
  if (size == 0) return;
  data_ = static_cast<Word*>(bytes < kSmallestPooled
                                 ? ::operator new (bytes, std::align_val_t{kCacheLine})
                             : bytes <= kRegionBytes / 2 ? ThePool().Take(bytes)
                                                         : Map(RoundUp(bytes, kHugePage)));
}

Words::~Words() {
  const size_t bytes = RoundUp(size_ * sizeof(Word), kCacheLine);
  if (bytes < kSmallestPooled) {
    ::operator delete (data_, std::align_val_t{kCacheLine});
  } else if (bytes <= kRegionBytes / 2) {
    ThePool().Give(reinterpret_cast<char*>(data_), bytes);
  } else {
    munmap(data_, RoundUp(bytes, kHugePage));
  }
}

Words Words::Zeros(size_t size) {
  Words zeros(size);
  std::fill(zeros.begin(), zeros.end(), 0);
  return zeros;
}

}  // namespace tercet::mpc
