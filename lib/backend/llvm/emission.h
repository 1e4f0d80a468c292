#pragma once

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include "backend/llvm/code.h"

// LLVM's own state, for the files of this folder alone.
namespace detc {

/// A GPU's memories, as LLVM numbers them.
inline constexpr unsigned kGlobalAddressSpace = 1, kSharedAddressSpace = 3;

/// Where this thread's code goes, while `Module::define` runs.
struct Emission {
  const Target& target;
  llvm::Module& module;
  llvm::IRBuilder<> builder;
  /// Whether it has stores that other threads see in order only after a fence.
  bool streams = false;
};

inline thread_local Emission* current_emission = nullptr;

inline llvm::IRBuilder<>& ir() { return current_emission->builder; }

llvm::Type* register_type(DType dtype, int width = 1);
/// Adds an empty function to the module, and has `body` fill it.
llvm::Function* define_function(const std::string& name, llvm::Type* result,
                                llvm::ArrayRef<llvm::Type*> parameters,
                                const std::function<void(llvm::Function&)>& body);

}  // namespace detc
