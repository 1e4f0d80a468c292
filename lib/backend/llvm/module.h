#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "backend/llvm/code.h"

namespace detc {

struct ModuleState;

/// What a kernel's code is given.
struct Entry {
  /// The launch's arguments, as bytes. No written one overlaps another.
  std::vector<Pointer> arguments;
  /// `i64` on a CPU, and `i32` on a GPU, where it is the block's number.
  Reg task;
  /// Aligned to 64 bytes. The thread's own memory on a CPU, the block's shared memory on a GPU.
  Pointer scratch;
  /// The `i64` size of each ranged dimension, by its name.
  std::map<std::string, Reg> sizes;
};

struct KernelSignature {
  std::string name;
  std::vector<bool> writes;  ///< Per argument.
  /// GPUs only: the block's size, and how many blocks the registers must leave room for.
  int threads = 1;
  int resident_blocks = 1;
  /// The dimensions whose sizes follow the arguments.
  std::vector<std::string> sizes;
  /// CPUs only: whether it is the kernel's copy for the target's extension.
  bool extended = false;
};

/// The code of one target. Different modules may be built on different threads.
class Module {
 public:
  explicit Module(const Target& target);
  ~Module();

  /// Adds a kernel whose code for one task is what `body` emits.
  void define(const KernelSignature& signature, const std::function<void(const Entry&)>& body);
  void optimize();
  std::string llvm_ir() const;
  /// PTX text, or a relocatable ELF object.
  std::string emit();

 private:
  std::unique_ptr<ModuleState> state_;
};

}  // namespace detc
