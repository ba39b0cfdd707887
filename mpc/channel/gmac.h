#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "mpc/channel/prg.h"

namespace tercet::mpc {

// A running AES-GMAC of one message. The nonce is fixed, so each key serves one message. Whoever
// holds the key can make two messages with one tag.
class Gmac {
 public:
  static constexpr size_t kTagBytes = 16;

  static absl::StatusOr<Gmac> Create(const Key& key);

  // A failure is kept for Finish.
  void Update(std::string_view bytes);
  absl::StatusOr<std::string> Finish();

 private:
  using Context = std::unique_ptr<evp_cipher_ctx_st, void (*)(evp_cipher_ctx_st*)>;

  explicit Gmac(Context context) : context_(std::move(context)) {}

  Context context_;
  bool ok_ = true;
};

}  // namespace tercet::mpc
