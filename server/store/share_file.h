// A share file is a sealed proto::SharesHeader; then, but at party 0, the masked weights as the
// owner sent them; then DigestOf the header's checksum and the SHA-256 of those weights.
#pragma once

#include "mpc/base/sha256.h"
#include "proto/disk/file.h"
#include "server/store/stored_model.h"

namespace tercet::server {

class ShareFileWriter {
 public:
  static absl::StatusOr<ShareFileWriter> Create(const std::filesystem::path& path,
                                                const proto::SharesHeader& header);

  absl::Status Append(std::string_view masked);
  // Makes the file durable, and returns the SHA-256 of all that was appended.
  absl::StatusOr<std::string> Finish();

 private:
  ShareFileWriter(proto::File file, std::filesystem::path folder, std::string header_checksum)
      : file_(std::move(file)),
        folder_(std::move(folder)),
        header_checksum_(std::move(header_checksum)) {}

  proto::File file_;
  std::filesystem::path folder_;
  std::string header_checksum_;
  mpc::Sha256 hash_;
  std::string unwritten_;
  size_t bytes_since_writeback_ = 0;
};

// DataLoss names the file, if it is damaged or is not this party's share of the record's upload.
absl::StatusOr<std::shared_ptr<StoredModel>> LoadShareFile(const std::filesystem::path& path,
                                                           mpc::PartyId party, int parties,
                                                           const proto::ModelRecord& record,
                                                           const proto::Limits& limits,
                                                           Budget& memory);

}  // namespace tercet::server
