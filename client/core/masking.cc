#include "client/core/masking.h"

#include "mpc/base/status_macros.h"
#include "proto/rpc/seeds.h"
#include "proto/rpc/transport.h"

namespace tercet::client {
namespace {

constexpr size_t kSliceValues = proto::kChunkBytes / sizeof(mpc::Word);
constexpr double kProgressStep = 0.002;

}  // namespace

Masker::Masker(std::span<const Plaintext> secrets, mpc::Splitter splitter)
    : remaining_(secrets), splitter_(std::move(splitter)) {
  for (const Plaintext& secret : secrets) {
    total_bytes_ += static_cast<int64_t>(mpc::PackedBytes(secret.tensor.size(), secret.bits));
  }
}

absl::StatusOr<Masker> Masker::Create(std::span<const Plaintext> secrets, int parties) {
  ASSIGN_OR_RETURN(mpc::Splitter splitter, mpc::Splitter::Create(parties));
  return Masker(secrets, std::move(splitter));
}

proto::Seeds Masker::SeedsFor(PartyId party) const {
  proto::Seeds seeds;
  const mpc::Seeds held = splitter_.SeedsOf(party);
  for (int mask = 0; mask < mpc::kMostSeeds; ++mask) {
    if (held[mask]) proto::MutableSeedOf(seeds, mask) = held[mask]->ExposeSecret();
  }
  return seeds;
}

int64_t Masker::payload_bytes() const {
  const int64_t masks = splitter_.parties() - 1;  // Each has as many holders.
  return masks * (total_bytes_ + masks * static_cast<int64_t>(mpc::Key::kBytes));
}

double Masker::fraction_done() const {
  return done() ? 1 : static_cast<double>(sent_bytes_) / static_cast<double>(total_bytes_);
}

absl::StatusOr<std::string> Masker::Next() {
  std::string chunk;
  while (!remaining_.empty() && chunk.size() < proto::kChunkBytes / 2) {
    const Plaintext& secret = remaining_.front();
    std::span<const double> values = secret.tensor.values().subspan(offset_);
    if (values.size() > kSliceValues) {
      values = values.first(kSliceValues);
      offset_ += kSliceValues;
    } else {
      remaining_ = remaining_.subspan(1);
      offset_ = 0;
    }
    mpc::Words words(values.size());
    RETURN_IF_ERROR(graph::Encode(values, secret.encoding, secret.what, words));
    ASSIGN_OR_RETURN(std::string masked, splitter_.Mask(words, secret.bits));
    chunk = chunk.empty() ? std::move(masked) : std::move(chunk) + masked;
  }
  sent_bytes_ += std::ssize(chunk);
  return chunk;
}

void ProgressMeter::Update(Progress::Phase phase, double fraction) {
  // A party's word may be any number.
  if (!report_ || !(fraction >= 0)) return;
  fraction = std::min(fraction, 1.0);
  if (last_ && last_->phase == phase && fraction < std::min(1.0, last_->fraction + kProgressStep)) {
    return;
  }
  last_ = {phase, fraction};
  report_(*last_);
}

}  // namespace tercet::client
