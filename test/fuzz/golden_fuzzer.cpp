#include "fuzzer.h"
#include "golden/golden_file.h"
#include "support/error.h"

namespace detc::fuzz {

const Syntax kSyntax = Syntax::Text;

void read(std::string_view bytes) {
  DETC_ASSERT(!golden::parse_golden(bytes, "golden.json").cases.empty());
}

}  // namespace detc::fuzz
