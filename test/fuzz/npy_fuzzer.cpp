#include "fuzzer.h"
#include "tensor/npy.h"

namespace detc::fuzz {

const Syntax kSyntax = Syntax::Text;

void read(std::string_view bytes) { check_stored(read_npy(file_with(bytes)), bytes.size()); }

}  // namespace detc::fuzz
