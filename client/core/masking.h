#pragma once

#include <functional>

#include "client/core/roles.h"
#include "graph/tensor/encoding.h"
#include "mpc/masked/sharing.h"
#include "proto/party.pb.h"
#include "tercet/client.h"

namespace tercet::client {

// An input or a weight that is about to be shared.
struct Plaintext {
  Tensor tensor;
  graph::Encoding encoding;
  int bits = 0;
  std::string what;  // Such as "input 'x'".
};

// Turns tensors into the masked bytes that all but the dealer get, a message at a time, under seeds
// of its own: no two attempts share a mask.
class Masker {
 public:
  // The secrets must outlive it.
  static absl::StatusOr<Masker> Create(std::span<const Plaintext> secrets, int parties);

  proto::Seeds SeedsFor(PartyId party) const;

  bool done() const { return sent_bytes_ == total_bytes_; }
  // Of masked values and seeds, to all the parties.
  int64_t payload_bytes() const;
  double fraction_done() const;
  // Empty once it is done.
  absl::StatusOr<std::string> Next();

 private:
  Masker(std::span<const Plaintext> secrets, mpc::Splitter splitter);

  std::span<const Plaintext> remaining_;
  size_t offset_ = 0;  // In the first of them.
  mpc::Splitter splitter_;
  int64_t total_bytes_ = 0;
  int64_t sent_bytes_ = 0;
};

// Passes progress on, but not so often that it costs.
class ProgressMeter {
 public:
  explicit ProgressMeter(std::function<void(const Progress&)> report)
      : report_(std::move(report)) {}

  void Update(Progress::Phase phase, double fraction);

 private:
  std::function<void(const Progress&)> report_;
  std::optional<Progress> last_;
};

}  // namespace tercet::client
