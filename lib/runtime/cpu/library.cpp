#include "runtime/cpu/library.h"

#include <elf.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <system_error>

#include "support/error.h"
#include "support/files.h"

namespace detc::cpu {
namespace {

#if defined(__x86_64__)
constexpr int kMachine = EM_X86_64;
constexpr uint32_t kRelative = R_X86_64_RELATIVE;
constexpr uint32_t kSymbolic[] = {R_X86_64_64, R_X86_64_GLOB_DAT, R_X86_64_JUMP_SLOT};
#else
constexpr int kMachine = EM_AARCH64;
constexpr uint32_t kRelative = R_AARCH64_RELATIVE;
constexpr uint32_t kSymbolic[] = {R_AARCH64_ABS64, R_AARCH64_GLOB_DAT, R_AARCH64_JUMP_SLOT};
#endif

constexpr uint64_t kLargestImage = uint64_t{1} << 32;

/// Reads a shared object, and refuses one that is damaged or that needs a dynamic loader.
class Object {
 public:
  Object(std::span<const std::byte> bytes, const std::string& path) : bytes_(bytes), path_(path) {
    const Elf64_Ehdr header = table<Elf64_Ehdr>(0, 1)[0];
    if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
        header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_type != ET_DYN ||
        header.e_machine != kMachine) {
      refuse("it is not a shared object for this CPU");
    }
    for (const Elf64_Phdr& segment : table<Elf64_Phdr>(header.e_phoff, header.e_phnum)) {
      if (segment.p_type == PT_LOAD) add_segment(segment);
    }
    sections_ = table<Elf64_Shdr>(header.e_shoff, header.e_shnum);
    for (const Elf64_Shdr& section : sections_) {
      if (section.sh_type == SHT_DYNSYM) read_symbols(section);
    }
  }

  uint64_t image_bytes() const { return image_bytes_; }

  /// Fills `image`, which is zero and aligned to a page, and gives each page its permissions.
  void load(std::byte* image) const {
    for (const Elf64_Phdr& segment : segments_) {
      std::ranges::copy(part(segment.p_offset, segment.p_filesz), image + segment.p_vaddr);
    }
    for (const Elf64_Shdr& section : sections_) {
      if (section.sh_type == SHT_RELA) {
        for (const Elf64_Rela& relocation : entries<Elf64_Rela>(section)) apply(relocation, image);
      } else if (section.sh_type == SHT_INIT_ARRAY || (section.sh_flags & SHF_TLS) != 0) {
        refuse("it has constructors or thread-local data");
      }
    }
    for (const Elf64_Phdr& segment : segments_) protect(segment, image);
  }

  std::map<std::string, CpuKernel> functions(std::byte* image) const {
    std::map<std::string, CpuKernel> found;
    for (const Elf64_Sym& symbol : symbols_) {
      if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_value >= image_bytes_) continue;
      found[name_of(symbol)] = reinterpret_cast<CpuKernel>(image + symbol.st_value);
    }
    return found;
  }

 private:
  [[noreturn]] void refuse(const std::string& cause) const {
    throw Error(Error::Kind::System, cat("cannot load the code: ", cause), path_);
  }

  std::span<const std::byte> part(uint64_t offset, uint64_t count) const {
    if (offset > bytes_.size() || count > bytes_.size() - offset) refuse("it is cut short");
    return bytes_.subspan(offset, count);
  }

  template <class T>
  std::vector<T> table(uint64_t offset, uint64_t count) const {
    const std::span<const std::byte> bytes = part(offset, count * sizeof(T));
    std::vector<T> items(count);
    std::ranges::copy(bytes, reinterpret_cast<std::byte*>(items.data()));
    return items;
  }

  template <class T>
  std::vector<T> entries(const Elf64_Shdr& section) const {
    return table<T>(section.sh_offset, section.sh_size / sizeof(T));
  }

  std::pair<uint64_t, uint64_t> pages_of(const Elf64_Phdr& segment) const {
    return {segment.p_vaddr / page_ * page_, round_up(segment.p_vaddr + segment.p_memsz, page_)};
  }

  void add_segment(const Elf64_Phdr& segment) {
    if (std::max(segment.p_vaddr, segment.p_memsz) > kLargestImage ||
        segment.p_filesz > segment.p_memsz || pages_of(segment).first < image_bytes_) {
      refuse("its segments overlap, or are too large");
    }
    image_bytes_ = pages_of(segment).second;
    segments_.push_back(segment);
  }

  void read_symbols(const Elf64_Shdr& section) {
    if (section.sh_link >= sections_.size()) refuse("its symbols have no names");
    symbols_ = entries<Elf64_Sym>(section);
    names_ = entries<char>(sections_[section.sh_link]);
    names_.push_back('\0');
  }

  const char* name_of(const Elf64_Sym& symbol) const {
    return &names_[std::min<size_t>(symbol.st_name, names_.size() - 1)];
  }

  void apply(const Elf64_Rela& relocation, std::byte* image) const {
    const uint32_t type = ELF64_R_TYPE(relocation.r_info);
    const size_t index = ELF64_R_SYM(relocation.r_info);
    uint64_t address = reinterpret_cast<uintptr_t>(image) + relocation.r_addend;
    if (std::ranges::count(kSymbolic, type) > 0 && index < symbols_.size()) {
      const Elf64_Sym& symbol = symbols_[index];
      if (symbol.st_shndx == SHN_UNDEF) {
        refuse(cat("it needs ", quote(name_of(symbol)), " from another library"));
      }
      address += symbol.st_value;
    } else if (type != kRelative) {
      refuse(cat("it has a relocation of type ", type));
    }
    if (relocation.r_offset >= image_bytes_ ||
        image_bytes_ - relocation.r_offset < sizeof address) {
      refuse("a relocation lies outside it");
    }
    std::memcpy(image + relocation.r_offset, &address, sizeof address);
  }

  void protect(const Elf64_Phdr& segment, std::byte* image) const {
    const auto [first, last] = pages_of(segment);
    const std::span pages(image + first, image + last);
    bool done = true;
    if ((segment.p_flags & PF_X) != 0) {
      // By way of a file, since hardened systems let no memory that was writable become executable.
      const Descriptor copy(memfd_create("detc-kernels", MFD_CLOEXEC), path_,
                            "copy the code into memory");
      copy.write(pages);
      done = mmap(pages.data(), pages.size(), PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED,
                  copy.number(), 0) != MAP_FAILED;
    } else if ((segment.p_flags & PF_W) == 0) {
      done = mprotect(pages.data(), pages.size(), PROT_READ) == 0;
    }
    if (!done) refuse(std::generic_category().message(errno));
  }

  std::span<const std::byte> bytes_;
  const std::string& path_;
  uint64_t page_ = sysconf(_SC_PAGESIZE);
  uint64_t image_bytes_ = 0;
  std::vector<Elf64_Phdr> segments_;
  std::vector<Elf64_Shdr> sections_;
  std::vector<Elf64_Sym> symbols_;
  std::vector<char> names_;
};

}  // namespace

Library::Library(std::span<const std::byte> object, std::string path)
    : path_(std::move(path)), image_(Object(object, path_).image_bytes()) {
  const Object parsed(object, path_);
  parsed.load(image_.data());
  kernels_ = parsed.functions(image_.data());
}

CpuKernel Library::kernel(const std::string& name) const {
  if (const auto found = kernels_.find(name); found != kernels_.end()) return found->second;
  throw Error(Error::Kind::BadInput, cat("there is no kernel ", quote(name)), path_);
}

}  // namespace detc::cpu
