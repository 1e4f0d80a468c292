#include <doctest/doctest.h>
#include <elf.h>
#include <fcntl.h>
#include <link.h>
#include <sys/wait.h>
#include <unistd.h>

#include <optional>

#include "fixture.h"
#include "runtime/cpu/library.h"
#include "support/files.h"

namespace detc::test {
namespace {

/// 1 for the kernels that add, and -1 for those that subtract.
float sign_of(Context& context) {
  Buffers buffers;
  buffers.bind(context);
  context.run();
  return buffers.next[0] / buffers.x[0];
}

TEST_CASE("a child that closes its descriptors runs each bundle's own code, and keeps its files") {
  const TestBundle adding;
  TestBundle subtracting;
  subtracting.files["cpu.so"] = read_file(OTHER_KERNELS_SO);
  subtracting.write();
  CHECK(holds_in_child([&] {
    closefrom(3);
    std::optional<Context> old(adding.load());
    return holds_in_child([&] {
      closefrom(3);
      std::optional<Context> fresh(subtracting.load());
      const bool right = sign_of(*fresh) == -1 && sign_of(*old) == 1;
      closefrom(3);
      const int own = open("/dev/null", O_RDONLY);
      old.reset();
      fresh.reset();
      return right && fcntl(own, F_GETFD) != -1;
    });
  }));
}

// A debugger opens each object that the dynamic loader lists, by a name that may be its own pipe.
TEST_CASE("a context leaves no descriptor open, and no object with the dynamic loader") {
  const auto census = [] {
    int objects = 0;
    dl_iterate_phdr(
        [](dl_phdr_info*, size_t, void* count) { return ++*static_cast<int*>(count) * 0; },
        &objects);
    return std::pair(objects,
                     std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {}));
  };
  const Bundle bundle = TestBundle().load();
  const auto before = census();
  const Context context(bundle);
  CHECK((census() == before));
}

TEST_CASE("code that is damaged, or that needs another library, is refused") {
  const auto load = [](const std::string& object) {
    cpu::Library(std::as_bytes(std::span(object)), "cpu.so");
  };
  const std::string whole = read_file(KERNELS_SO);
  for (size_t size = 0; size < whole.size(); size += 97) {
    check_refusal([&] { load(whole.substr(0, size)); }, "cpu.so: error: cannot load the code");
  }
  std::string foreign = whole;
  foreign[offsetof(Elf64_Ehdr, e_machine)] = EM_MIPS;
  check_refusal([&] { load(foreign); }, "not a shared object for this CPU");
  check_refusal([&] { load(read_file(NEEDY_KERNELS_SO)); }, R"(it needs "sign" from another)");
}

}  // namespace
}  // namespace detc::test
