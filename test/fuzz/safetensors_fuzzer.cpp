#include "fuzzer.h"
#include "tensor/safetensors.h"

namespace detc::fuzz {

const Syntax kSyntax = Syntax::Text;

void read(std::string_view bytes) {
  for (const NamedTensor& named : read_safetensors(file_with(bytes))) {
    check_stored(named.tensor, bytes.size());
  }
}

}  // namespace detc::fuzz
