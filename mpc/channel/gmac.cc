#include "mpc/channel/gmac.h"

#include <openssl/evp.h>

namespace tercet::mpc {

absl::StatusOr<Gmac> Gmac::Create(const Key& key) {
  static const EVP_CIPHER* const cipher = EVP_CIPHER_fetch(nullptr, "AES-128-GCM", nullptr);
  static constexpr unsigned char kNonce[12] = {};
  Context context(EVP_CIPHER_CTX_new(), EVP_CIPHER_CTX_free);
  const auto* bytes = reinterpret_cast<const unsigned char*>(key.ExposeSecret().data());
  if (cipher == nullptr || context == nullptr ||
      EVP_EncryptInit_ex2(context.get(), cipher, bytes, kNonce, nullptr) != 1) {
    return absl::InternalError("OpenSSL could not set up AES-GMAC");
  }
  return Gmac(std::move(context));
}

void Gmac::Update(std::string_view bytes) {
  int written = 0;
  ok_ &= EVP_EncryptUpdate(context_.get(), nullptr, &written,
                           reinterpret_cast<const unsigned char*>(bytes.data()),
                           static_cast<int>(bytes.size())) == 1;
}

absl::StatusOr<std::string> Gmac::Finish() {
  std::string tag(kTagBytes, '\0');
  unsigned char nothing[kTagBytes];
  int written = 0;
  if (!std::exchange(ok_, false) || EVP_EncryptFinal_ex(context_.get(), nothing, &written) != 1 ||
      EVP_CIPHER_CTX_ctrl(context_.get(), EVP_CTRL_AEAD_GET_TAG, kTagBytes, tag.data()) != 1) {
    return absl::InternalError("OpenSSL's AES-GMAC failed");
  }
  return tag;
}

}  // namespace tercet::mpc
