#include "tests/integration/file_faults.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace {

using tercet::testing::FileFault;

FileFault* Control() {
  static FileFault* const control = [] {
    const int file = syscall(SYS_openat, AT_FDCWD, getenv("TERCET_FILE_FAULTS"), O_RDWR);
    void* shared = mmap(nullptr, sizeof(FileFault), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    return static_cast<FileFault*>(shared);
  }();
  return control;
}

bool Fails(const char* path) {
  if (!strstr(path, "/data/uploads") && !strstr(path, "/data/names")) return false;
  if (Control()->countdown <= 0 || --Control()->countdown != 0) return false;
  if (Control()->kills) raise(SIGKILL);
  errno = ENOSPC;
  return true;
}

bool Fails(int descriptor) {
  char link[64];
  char path[4096] = {};
  snprintf(link, sizeof(link), "/proc/self/fd/%d", descriptor);
  return readlink(link, path, sizeof(path) - 1) > 0 && Fails(path);
}

}  // namespace

extern "C" {

int open(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = flags & O_CREAT ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  return Fails(path) ? -1 : openat(AT_FDCWD, path, flags, mode);
}

ssize_t write(int descriptor, const void* bytes, size_t size) {
  return Fails(descriptor) ? -1 : syscall(SYS_write, descriptor, bytes, size);
}

int fsync(int descriptor) { return Fails(descriptor) ? -1 : syscall(SYS_fsync, descriptor); }

int rename(const char* from, const char* to) {
  return Fails(to) ? -1 : renameat(AT_FDCWD, from, AT_FDCWD, to);
}

int unlink(const char* path) { return Fails(path) ? -1 : unlinkat(AT_FDCWD, path, 0); }

}  // extern "C"
