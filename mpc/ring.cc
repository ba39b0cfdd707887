#include "mpc/ring.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <deque>
#include <mutex>
#include <new>

namespace tercet::mpc {
namespace {

constexpr std::align_val_t kCacheLine{64};
constexpr size_t kSmallestPooled = 16 << 10;  // malloc is as good below this.
constexpr size_t kMostPooledBytes = 96 << 20;
constexpr size_t kMostPooledArrays = 256;
constexpr size_t kHugePage = 2 << 20;

// Four sizes to a doubling, so that arrays of similar sizes can stand in for each other.
size_t Capacity(size_t words) {
  const size_t bytes = words * sizeof(Word);
  const size_t step = std::max<size_t>(std::bit_floor(bytes) / 4, 64);
  return (bytes + step - 1) / step * step;
}

void AskForHugePages(void* data, size_t bytes) {
  const size_t skip = -reinterpret_cast<uintptr_t>(data) % kHugePage;
  if (bytes < skip + kHugePage) return;
  // Only advice: the array works the same if the kernel declines.
  madvise(static_cast<char*>(data) + skip, (bytes - skip) / kHugePage * kHugePage, MADV_HUGEPAGE);
}

class Pool {
 public:
  void* Take(size_t capacity) {
    const std::lock_guard lock(mutex_);
    const auto found = std::find_if(arrays_.begin(), arrays_.end(),
                                    [&](const Array& array) { return array.capacity == capacity; });
    if (found == arrays_.end()) return nullptr;
    void* data = found->data;
    bytes_ -= capacity;
    arrays_.erase(found);
    return data;
  }

  void Give(void* data, size_t capacity) {
    const std::lock_guard lock(mutex_);
    arrays_.push_front({data, capacity});
    bytes_ += capacity;
    while (bytes_ > kMostPooledBytes || arrays_.size() > kMostPooledArrays) {
      ::operator delete(arrays_.back().data, kCacheLine);
      bytes_ -= arrays_.back().capacity;
      arrays_.pop_back();
    }
  }

 private:
  struct Array {
    void* data;
    size_t capacity;
  };

  std::mutex mutex_;
  std::deque<Array> arrays_;  // The last freed first, since it may still be in cache.
  size_t bytes_ = 0;
};

Pool& ThePool() {
  static Pool* const pool = new Pool;
  return *pool;
}

bool IsPooled(size_t capacity) {
  return capacity >= kSmallestPooled && capacity <= kMostPooledBytes / 2;
}

}  // namespace

Words::Words(size_t size) : size_(size) {
  if (size == 0) return;
  const size_t capacity = Capacity(size);
  void* data = IsPooled(capacity) ? ThePool().Take(capacity) : nullptr;
  if (data == nullptr) {
    data = ::operator new(capacity, kCacheLine);
    AskForHugePages(data, size * sizeof(Word));
  }
  data_ = static_cast<Word*>(data);
}

Words::~Words() {
  if (data_ == nullptr) return;
  const size_t capacity = Capacity(size_);
  if (IsPooled(capacity)) {
    ThePool().Give(data_, capacity);
  } else {
    ::operator delete(data_, kCacheLine);
  }
}

Words Words::Zeros(size_t size) {
  Words zeros(size);
  std::fill(zeros.begin(), zeros.end(), 0);
  return zeros;
}

Words Words::CopyOf(std::span<const Word> words) {
  Words copy(words.size());
  std::copy(words.begin(), words.end(), copy.begin());
  return copy;
}

}  // namespace tercet::mpc
