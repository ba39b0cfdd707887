#include "server/store/share_file.h"

#include "mpc/base/status_macros.h"
#include "proto/rpc/seeds.h"
#include "server/base/digest.h"
#include "server/store/stored_file.h"

namespace tercet::server {
namespace {

constexpr size_t kWriteBytes = 256 << 10;
constexpr size_t kWritebackBytes = 8 << 20;

absl::Status CheckBelongs(const proto::SharesHeader& header, mpc::PartyId party, int parties,
                          const proto::ModelRecord& record) {
  if (proto::PartiesIn(header) != parties) {
    return absl::FailedPreconditionError(
        absl::StrCat("it holds shares for ", proto::PartiesIn(header),
                     " parties, and the config lists ", parties, "; mend the config"));
  }
  if (header.party() != party) {
    return absl::DataLossError(absl::StrCat("it holds the shares of party ", header.party()));
  }
  if (header.upload_id() != record.upload_id() || header.name() != record.name()) {
    return absl::DataLossError(
        absl::StrCat("it holds another upload, of the model '", header.name(), "'"));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<StoredModel>> Load(const std::filesystem::path& path,
                                                  mpc::PartyId party, int parties,
                                                  const proto::ModelRecord& record,
                                                  const proto::Limits& limits, Budget& memory) {
  ASSIGN_OR_RETURN(proto::File file, proto::File::Open(path));
  proto::SharesHeader header;
  ASSIGN_OR_RETURN(const std::string header_checksum, Unseal(file, kSharesMagic, header));
  RETURN_IF_ERROR(CheckBelongs(header, party, parties, record));
  ASSIGN_OR_RETURN(std::shared_ptr<StoredModel> model,
                   StoredModel::Create(std::move(header), limits, memory));

  mpc::Sha256 hash;
  RETURN_IF_ERROR(model->ReadWeights([&](std::span<char> out) {
    RETURN_IF_ERROR(ReadExactly(file, out));
    hash.Update({out.data(), out.size()});
    return absl::OkStatus();
  }));
  ASSIGN_OR_RETURN(const std::string weights_digest, hash.Finish());
  ASSIGN_OR_RETURN(const std::string expected, DigestOf({header_checksum, weights_digest}));
  char rest[kDigestBytes + 1];
  ASSIGN_OR_RETURN(const size_t count, file.Read(rest));
  if (std::string_view(rest, count) != expected) {
    return absl::DataLossError("the checksum of its weights is wrong");
  }
  model->set_masked_digest(weights_digest);
  return model;
}

}  // namespace

absl::StatusOr<ShareFileWriter> ShareFileWriter::Create(const std::filesystem::path& path,
                                                        const proto::SharesHeader& header) {
  ASSIGN_OR_RETURN(const std::string sealed,
                   Seal(kSharesMagic, header,
                        proto::PartiesIn(header) == mpc::kTrio ? kFirstFormat : kQuartetFormat));
  ASSIGN_OR_RETURN(proto::File file, proto::File::Create(path));
  RETURN_IF_ERROR(file.Write(sealed));
  return ShareFileWriter(std::move(file), path.parent_path(),
                         sealed.substr(sealed.size() - kDigestBytes));
}

absl::Status ShareFileWriter::Append(std::string_view masked) {
  hash_.Update(masked);
  if ((unwritten_ += masked).size() < kWriteBytes) return absl::OkStatus();
  RETURN_IF_ERROR(file_.Write(unwritten_));
  bytes_since_writeback_ += unwritten_.size();
  unwritten_.clear();
  if (bytes_since_writeback_ >= kWritebackBytes) {
    file_.StartWriteback();
    bytes_since_writeback_ = 0;
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> ShareFileWriter::Finish() {
  ASSIGN_OR_RETURN(std::string weights_digest, hash_.Finish());
  ASSIGN_OR_RETURN(const std::string trailer, DigestOf({header_checksum_, weights_digest}));
  RETURN_IF_ERROR(file_.Write(unwritten_ + trailer));
  RETURN_IF_ERROR(file_.Sync());
  RETURN_IF_ERROR(proto::SyncFolder(folder_));
  return weights_digest;
}

absl::StatusOr<std::shared_ptr<StoredModel>> LoadShareFile(const std::filesystem::path& path,
                                                           mpc::PartyId party, int parties,
                                                           const proto::ModelRecord& record,
                                                           const proto::Limits& limits,
                                                           Budget& memory) {
  absl::StatusOr<std::shared_ptr<StoredModel>> model =
      Load(path, party, parties, record, limits, memory);
  // Deploying again would be the very fallback that the mode forbids.
  if (absl::IsFailedPrecondition(model.status())) {
    return absl::DataLossError(
        absl::StrCat("cannot use ", path.string(), ": ", model.status().message()));
  }
  if (!model.ok()) return Damaged(path, model.status());
  return model;
}

}  // namespace tercet::server
