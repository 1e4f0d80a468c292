#include "backend/llvm/linker.h"

#include <lld/Common/Driver.h>

#include <mutex>

#include "support/error.h"
#include "support/files.h"

LLD_HAS_DRIVER(elf)

namespace detc {

void link_shared_object(const std::string& object, const std::filesystem::path& output) {
  const std::filesystem::path linked = std::filesystem::absolute(output);
  const std::filesystem::path input = std::filesystem::path(linked).concat(".o");
  write_file(input, object);
  std::string messages;
  llvm::raw_string_ostream stream(messages);
  static std::mutex lld_is_not_reentrant;
  const std::scoped_lock lock(lld_is_not_reentrant);
  const lld::Result result =
      lld::lldMain({"ld.lld", "-shared", "--no-undefined", "--threads=1", "--no-mmap-output-file",
                    input.c_str(), "-o", linked.c_str()},
                   stream, stream, {{lld::Gnu, &lld::elf::link}});
  std::filesystem::remove(input);
  if (result.retCode != 0) fail_system("cannot link ", output.string(), ": ", messages);
}

}  // namespace detc
