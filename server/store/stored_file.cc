#include "server/store/stored_file.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/message.h>

#include "mpc/base/status_macros.h"
#include "server/base/digest.h"

namespace tercet::server {
namespace {

using google::protobuf::io::CodedInputStream;
using google::protobuf::io::CodedOutputStream;

constexpr size_t kVersionOffset = 8;
constexpr size_t kLengthOffset = 12;
constexpr size_t kPrefixBytes = 16;
constexpr size_t kReadStepBytes = 1 << 20;

uint8_t* At(std::string& bytes, size_t offset) {
  return reinterpret_cast<uint8_t*>(bytes.data()) + offset;
}

absl::StatusOr<std::string> Checksum(std::string_view bytes) {
  mpc::Sha256 hash;
  hash.Update(bytes);
  return hash.Finish();
}

}  // namespace

absl::StatusOr<std::string> Seal(std::string_view magic, const google::protobuf::Message& message,
                                 uint32_t version) {
  std::string bytes(magic);
  bytes.resize(kPrefixBytes);
  if (!message.AppendToString(&bytes)) return absl::InvalidArgumentError("the graph exceeds 2 GiB");
  CodedOutputStream::WriteLittleEndian32ToArray(version, At(bytes, kVersionOffset));
  CodedOutputStream::WriteLittleEndian32ToArray(bytes.size() - kPrefixBytes,
                                                At(bytes, kLengthOffset));
  ASSIGN_OR_RETURN(const std::string checksum, Checksum(bytes));
  return bytes += checksum;
}

absl::StatusOr<std::string> Unseal(proto::File& file, std::string_view magic,
                                   google::protobuf::Message& message) {
  std::string bytes(kPrefixBytes, '\0');
  RETURN_IF_ERROR(ReadExactly(file, bytes));
  if (!bytes.starts_with(magic)) return absl::DataLossError("it is not that kind of file");
  uint32_t version = 0;
  uint32_t length = 0;
  CodedInputStream::ReadLittleEndian32FromArray(At(bytes, kVersionOffset), &version);
  CodedInputStream::ReadLittleEndian32FromArray(At(bytes, kLengthOffset), &length);
  if (version != kFirstFormat && version != kQuartetFormat) {
    return absl::DataLossError(absl::StrCat("this release cannot read its format, ", version));
  }
  // In steps, so that a damaged length allocates no more than the file holds.
  for (size_t left = length; left > 0;) {
    const size_t step = std::min(left, kReadStepBytes);
    bytes.resize(bytes.size() + step);
    RETURN_IF_ERROR(ReadExactly(file, std::span(bytes).last(step)));
    left -= step;
  }
  std::string stored(kDigestBytes, '\0');
  RETURN_IF_ERROR(ReadExactly(file, stored));
  ASSIGN_OR_RETURN(const std::string checksum, Checksum(bytes));
  if (checksum != stored) return absl::DataLossError("the checksum of its header is wrong");
  if (!message.ParseFromArray(At(bytes, kPrefixBytes), static_cast<int>(length))) {
    return absl::DataLossError("its header is malformed");
  }
  return stored;
}

absl::Status ReadExactly(proto::File& file, std::span<char> out) {
  ASSIGN_OR_RETURN(const size_t count, file.Read(out));
  return count == out.size() ? absl::OkStatus() : absl::DataLossError("it is cut short");
}

absl::Status Damaged(const std::filesystem::path& path, const absl::Status& reason) {
  return absl::DataLossError(absl::StrCat("cannot use ", path.string(), ": ", reason.message(),
                                          "; restore it, or deploy again with --replace"));
}

}  // namespace tercet::server
