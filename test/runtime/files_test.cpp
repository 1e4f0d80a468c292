#include "support/files.h"

#include <doctest/doctest.h>
#include <sys/resource.h>

#include <csignal>

#include "fixture.h"
#include "support/sha256.h"

namespace detc::test {
namespace {

namespace fs = std::filesystem;

TEST_CASE("SHA-256 gives the standard's example, whole or in parts") {
  const char* abc = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
  CHECK(sha256_hex("abc") == abc);
  CHECK(Sha256().update("a").update("").update("bc").hex() == abc);
}

TEST_CASE("files are read and mapped as written") {
  const TestBundle bundle;
  const fs::path path = bundle.folder / "file";
  for (const std::string& text : {std::string(100000, '\0'), std::string()}) {
    write_file(path, text);
    CHECK(read_file(path) == text);
    CHECK((map_file(path)->text() == text));
  }
  check_refusal([&] { map_file(bundle.folder); }, "Is a directory");
  check_refusal([&] { read_file(bundle.folder); }, "Is a directory");
  check_refusal([&] { write_file_atomically(path / "below", "x"); }, "below: error: cannot write");
}

TEST_CASE("an atomic write keeps links and permissions") {
  const TestBundle bundle;
  const fs::path path = bundle.folder / "file";
  write_file_atomically(path, "old");
  fs::permissions(path, fs::perms::owner_all);
  fs::create_symlink("file", bundle.folder / "link");
  write_file_atomically(bundle.folder / "link", "new");
  CHECK(read_file(path) == "new");
  CHECK((fs::status(path).permissions() == fs::perms::owner_all));
}

TEST_CASE("an atomic write that fails leaves the old file, and nothing else") {
  const TestBundle bundle;
  const fs::path path = bundle.folder / "empty" / "file";
  fs::create_directory(path.parent_path());
  write_file(path, "old");

  rlimit limit{};
  getrlimit(RLIMIT_FSIZE, &limit);
  const rlimit small{1000, limit.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  check_refusal([&] { write_file_atomically(path, std::string(2000, 'x')); }, "File too large");
  setrlimit(RLIMIT_FSIZE, &limit);
  std::signal(SIGXFSZ, handler);

  CHECK(read_file(path) == "old");
  CHECK(std::distance(fs::directory_iterator(path.parent_path()), {}) == 1);
}

}  // namespace
}  // namespace detc::test
