#include "support/sha256.h"

#include <openssl/evp.h>

#include <array>

#include "support/error.h"

namespace detc {
namespace {

void check(bool succeeded) {
  if (!succeeded) fail_system("OpenSSL could not compute a SHA-256 hash");
}

}  // namespace

Sha256::Sha256() : state_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  check(state_ && EVP_DigestInit_ex(state_.get(), EVP_sha256(), nullptr) == 1);
}

Sha256& Sha256::update(std::span<const std::byte> bytes) {
  check(EVP_DigestUpdate(state_.get(), bytes.data(), bytes.size()) == 1);
  return *this;
}

std::string Sha256::hex() {
  constexpr char kDigits[] = "0123456789abcdef";
  std::array<unsigned char, 32> digest{};
  check(EVP_DigestFinal_ex(state_.get(), digest.data(), nullptr) == 1);
  std::string text;
  for (unsigned char byte : digest) text += {kDigits[byte >> 4], kDigits[byte & 15]};
  return text;
}

}  // namespace detc
