// How every stored file begins:
//
//   8 bytes    what it is: "TERCETSH" for shares, "TERCETMR" for a model's record
//   4 bytes    the format's version, little-endian
//   4 bytes    the length of the message, little-endian
//   a message of proto/storage.proto
//   32 bytes   SHA-256 of all the above
#pragma once

#include <string>

#include "proto/disk/file.h"

namespace google::protobuf {
class Message;
}

namespace tercet::server {

inline constexpr std::string_view kSharesMagic = "TERCETSH";
inline constexpr std::string_view kRecordMagic = "TERCETMR";

inline constexpr uint32_t kFirstFormat = 1;
// Only a quartet's share files have it, so that a release which would read them as a trio's
// refuses.
inline constexpr uint32_t kQuartetFormat = 2;

absl::StatusOr<std::string> Seal(std::string_view magic, const google::protobuf::Message& message,
                                 uint32_t version = kFirstFormat);

// Reads what Seal made, and returns its checksum.
absl::StatusOr<std::string> Unseal(proto::File& file, std::string_view magic,
                                   google::protobuf::Message& message);

absl::Status ReadExactly(proto::File& file, std::span<char> out);

// The error for a file that cannot be used, for the reason given.
absl::Status Damaged(const std::filesystem::path& path, const absl::Status& reason);

}  // namespace tercet::server
