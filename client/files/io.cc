#include "client/files/io.h"

#include <array>
#include <cerrno>
#include <fstream>

namespace tercet::files {
namespace {

absl::Status Failure(const std::string& action, const std::filesystem::path& path) {
  return absl::InvalidArgumentError("cannot " + action + " " + path.string() + ": " +
                                    std::generic_category().message(errno));
}

}  // namespace

absl::StatusOr<std::string> ReadFile(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  std::string bytes;
  std::array<char, 1 << 16> block;
  while (file) bytes.append(block.data(), file.read(block.data(), block.size()).gcount());
  if (!file.eof()) return Failure("read", path);
  return bytes;
}

absl::Status WriteFile(const std::filesystem::path& path, const std::string& bytes) {
  std::ofstream file(path, std::ios::binary);
  if (file.write(bytes.data(), std::ssize(bytes))) file.close();
  return file ? absl::OkStatus() : Failure("write", path);
}

}  // namespace tercet::files
