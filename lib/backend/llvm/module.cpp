#include "backend/llvm/module.h"

#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>

#include <mutex>

#include "backend/llvm/emission.h"
#include "backend/llvm/masked_accesses.h"
#include "backend/llvm/optimizer.h"
#include "backend/llvm/ptx_intrinsics.h"
#include "backend/llvm/x86_intrinsics.h"
#include "support/error.h"
#include "target/extensions.h"

namespace detc {

struct ModuleState {
  Target target;
  llvm::LLVMContext context;
  llvm::Module module{"detc", context};
  std::unique_ptr<llvm::TargetMachine> machine;
};

namespace {

void initialize_llvm() {
#define DETC_INITIALIZE(name)         \
  LLVMInitialize##name##TargetInfo(); \
  LLVMInitialize##name##Target();     \
  LLVMInitialize##name##TargetMC();   \
  LLVMInitialize##name##AsmPrinter()
  DETC_INITIALIZE(X86);
  DETC_INITIALIZE(AArch64);
  DETC_INITIALIZE(NVPTX);
#undef DETC_INITIALIZE
}

std::unique_ptr<llvm::TargetMachine> create_machine(const Target& target) {
  static std::once_flag initialized;
  std::call_once(initialized, initialize_llvm);
  const bool arm = target.architecture == Architecture::Arm;
  const llvm::Triple triple(target.is_gpu() ? "nvptx64-nvidia-cuda"
                            : arm           ? "aarch64-unknown-linux-gnu"
                                            : "x86_64-unknown-linux-gnu");
  std::string problem;
  const llvm::Target* back_end = llvm::TargetRegistry::lookupTarget(triple, problem);
  if (back_end == nullptr) fail_system("LLVM cannot compile for ", target.name, ": ", problem);
  llvm::TargetOptions options;
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
  options.MCOptions.AsmVerbose = false;
  return std::unique_ptr<llvm::TargetMachine>(back_end->createTargetMachine(
      triple, arm ? "generic" : target.name, "", options, llvm::Reloc::PIC_, std::nullopt,
      llvm::CodeGenOptLevel::Default));
}

/// Marks the leading parameters, which are the launch's arguments, and returns them.
std::vector<Pointer> launch_arguments(llvm::Function& function, const KernelSignature& signature) {
  std::vector<Pointer> arguments;
  for (unsigned i = 0; i < signature.writes.size(); ++i) {
    function.addParamAttr(i, llvm::Attribute::NoAlias);
    if (!signature.writes[i]) function.addParamAttr(i, llvm::Attribute::ReadOnly);
    arguments.emplace_back(function.getArg(i), DType::U8);
  }
  return arguments;
}

std::map<std::string, Reg> launch_sizes(llvm::Function& function,
                                        const KernelSignature& signature) {
  std::map<std::string, Reg> sizes;
  unsigned place = signature.writes.size();
  for (const std::string& name : signature.sizes) {
    sizes[name] = {function.getArg(place++), DType::I64};
  }
  return sizes;
}

/// The types of a launch's arguments and sizes.
std::vector<llvm::Type*> launch_parameters(const KernelSignature& signature, llvm::Type* pointer) {
  std::vector<llvm::Type*> parameters(signature.writes.size(), pointer);
  parameters.insert(parameters.end(), signature.sizes.size(), ir().getInt64Ty());
  return parameters;
}

Pointer shared_memory() {
  llvm::Module& module = current_emission->module;
  llvm::GlobalVariable* shared = module.getNamedGlobal("shared");
  if (shared == nullptr) {
    shared =
        new llvm::GlobalVariable(module, llvm::ArrayType::get(ir().getInt8Ty(), 0), false,
                                 llvm::GlobalValue::ExternalLinkage, nullptr, "shared", nullptr,
                                 llvm::GlobalValue::NotThreadLocal, kSharedAddressSpace);
    shared->setAlignment(llvm::Align(64));
  }
  return {shared, DType::U8};
}

void define_gpu_kernel(const KernelSignature& signature,
                       const std::function<void(const Entry&)>& body) {
  const std::vector<llvm::Type*> parameters =
      launch_parameters(signature, ir().getPtrTy(kGlobalAddressSpace));
  define_function(signature.name, ir().getVoidTy(), parameters, [&](llvm::Function& kernel) {
    kernel.setLinkage(llvm::GlobalValue::ExternalLinkage);
    kernel.setCallingConv(llvm::CallingConv::PTX_Kernel);
    kernel.setConvergent();
    kernel.addFnAttr("nvvm.maxntid", to_string(signature.threads));
    kernel.addFnAttr("nvvm.minctasm", to_string(signature.resident_blocks));
    const Reg block = cuda::block_number();
    body({launch_arguments(kernel, signature), block, shared_memory(),
          launch_sizes(kernel, signature)});
    ir().CreateRetVoid();
  });
}

/// Two functions, since only parameters can tell LLVM that buffers do not overlap: the exported
/// `CpuKernel` unpacks its arguments for one that runs the tasks.
void define_cpu_kernel(const KernelSignature& signature,
                       const std::function<void(const Entry&)>& body) {
  const unsigned count = signature.writes.size() + signature.sizes.size();
  llvm::Type* pointer = ir().getPtrTy();
  llvm::Type* integer = ir().getInt64Ty();
  std::vector<llvm::Type*> parameters = launch_parameters(signature, pointer);
  parameters.insert(parameters.end(), {integer, integer, pointer});
  llvm::Function* tasks = define_function(
      signature.name + "_tasks", ir().getVoidTy(), parameters, [&](llvm::Function& self) {
        self.addParamAttr(count + 2, llvm::Attribute::NoAlias);
        const std::vector<Pointer> arguments = launch_arguments(self, signature);
        const Pointer scratch(self.getArg(count + 2), DType::U8);
        for_range(
            {self.getArg(count), DType::I64}, {self.getArg(count + 1), DType::I64},
            [&](Reg task) { body({arguments, task, scratch, launch_sizes(self, signature)}); });
        cpu::fence_streaming_stores();
        ir().CreateRetVoid();
      });
  define_function(signature.name, ir().getVoidTy(), {pointer, integer, integer, pointer},
                  [&](llvm::Function& kernel) {
                    kernel.setLinkage(llvm::GlobalValue::ExternalLinkage);
                    std::vector<llvm::Value*> values;
                    for (unsigned i = 0; i < count; ++i) {
                      llvm::Value* slot = ir().CreateConstGEP1_64(pointer, kernel.getArg(0), i);
                      values.push_back(ir().CreateLoad(parameters[i], slot));
                    }
                    for (unsigned i = 1; i <= 3; ++i) values.push_back(kernel.getArg(i));
                    ir().CreateCall(tasks, values);
                    ir().CreateRetVoid();
                  });
}

}  // namespace

Module::Module(const Target& target) : state_(std::make_unique<ModuleState>()) {
  state_->target = target;
  state_->machine = create_machine(target);
  state_->context.setDiscardValueNames(true);
  state_->module.setTargetTriple(state_->machine->getTargetTriple());
  state_->module.setDataLayout(state_->machine->createDataLayout());
}

Module::~Module() = default;

void Module::define(const KernelSignature& signature,
                    const std::function<void(const Entry&)>& body) {
  const Target target = signature.extended ? extended(state_->target) : state_->target;
  Emission emission{target, state_->module, llvm::IRBuilder<>(state_->context)};
  current_emission = &emission;
  (state_->target.is_gpu() ? define_gpu_kernel : define_cpu_kernel)(signature, body);
  current_emission = nullptr;
}

void Module::optimize() {
  DETC_ASSERT(!llvm::verifyModule(state_->module, &llvm::errs()));
  run_llvm_passes(state_->module, *state_->machine);
  if (!state_->target.is_gpu()) mend_masked_accesses(state_->module, state_->target.cpu());
}

std::string Module::llvm_ir() const {
  std::string text;
  llvm::raw_string_ostream(text) << state_->module;
  return text;
}

std::string Module::emit() {
  llvm::SmallString<0> bytes;
  llvm::raw_svector_ostream stream(bytes);
  llvm::legacy::PassManager passes;
  const auto kind = state_->target.is_gpu() ? llvm::CodeGenFileType::AssemblyFile
                                            : llvm::CodeGenFileType::ObjectFile;
  DETC_ASSERT(!state_->machine->addPassesToEmitFile(passes, stream, nullptr, kind));
  passes.run(state_->module);
  return std::string(bytes);
}

}  // namespace detc
