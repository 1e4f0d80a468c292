#include <llvm/IR/MDBuilder.h>

#include <algorithm>

#include "backend/llvm/emission.h"
#include "support/error.h"

namespace detc {
namespace {

/// LLVM's name for the extension of a machine.
const char* extension_feature(const CpuMachine& machine) {
  if (machine.byte_products == ByteProducts::DotProd) return "+dotprod";
  return machine.vector_bytes == 64 ? "+avx512vnni" : "+avxvnni";
}

llvm::BasicBlock* new_block() {
  return llvm::BasicBlock::Create(ir().getContext(), "", ir().GetInsertBlock()->getParent());
}

void fill_block(llvm::BasicBlock* block, const Body& body, llvm::BasicBlock* next) {
  ir().SetInsertPoint(block);
  if (body) body();
  ir().CreateBr(next);
}

void branch(Reg condition, const Body& then, const Body& otherwise, llvm::MDNode* weights) {
  if (const auto* known = llvm::dyn_cast<llvm::ConstantInt>(condition.value())) {
    if (const Body& taken = known->isOne() ? then : otherwise) taken();
    return;
  }
  llvm::BasicBlock* then_block = new_block();
  llvm::BasicBlock* else_block = new_block();
  llvm::BasicBlock* after = new_block();
  ir().CreateCondBr(condition.value(), then_block, else_block, weights);
  fill_block(then_block, then, after);
  fill_block(else_block, otherwise, after);
  ir().SetInsertPoint(after);
}

/// Unrolling is the schedule's decision, and `ptxas` would otherwise make it again.
void forbid_unrolling(llvm::Instruction* back_edge) {
  llvm::LLVMContext& context = ir().getContext();
  auto* flag = llvm::MDNode::get(context, llvm::MDString::get(context, "llvm.loop.unroll.disable"));
  llvm::MDNode* loop = llvm::MDNode::getDistinct(context, {nullptr, flag});
  loop->replaceOperandWith(0, loop);
  back_edge->setMetadata(llvm::LLVMContext::MD_loop, loop);
}

/// The weights of a back edge. LLVM takes every loop for equally long, and would spill the values
/// of a long loop to make room for those of a short, deeper one.
llvm::MDNode* turn_weights(Reg span, int64_t step) {
  const auto* known = llvm::dyn_cast<llvm::ConstantInt>(span.value());
  if (known == nullptr || current_target().is_gpu()) return nullptr;
  const int64_t repeats = std::clamp<int64_t>((known->getSExtValue() - 1) / step, 1, 1 << 20);
  return llvm::MDBuilder(ir().getContext()).createBranchWeights(uint32_t(repeats), 1);
}

}  // namespace

const Target& current_target() { return current_emission->target; }

Variable::Variable(Reg initial) : dtype_(initial.dtype()), width_(initial.width()) {
  llvm::BasicBlock& entry = ir().GetInsertBlock()->getParent()->getEntryBlock();
  slot_ = llvm::IRBuilder<>(&entry, entry.begin()).CreateAlloca(initial.value()->getType());
  set(initial);
}

Reg Variable::get() const {
  return {ir().CreateLoad(register_type(dtype_, width_), slot_), dtype_};
}

void Variable::set(Reg value) const {
  DETC_ASSERT(value.dtype() == dtype_);
  ir().CreateStore(splat(value, width_).value(), slot_);
}

void if_then(Reg condition, const Body& then, const Body& otherwise) {
  branch(condition, then, otherwise, nullptr);
}

void if_rarely(Reg condition, const Body& then) {
  branch(condition, then, {}, llvm::MDBuilder(ir().getContext()).createUnlikelyBranchWeights());
}

void while_loop(const std::function<Reg()>& condition, const Body& body) {
  llvm::BasicBlock* head = new_block();
  llvm::BasicBlock* inside = new_block();
  llvm::BasicBlock* after = new_block();
  ir().CreateBr(head);
  ir().SetInsertPoint(head);
  ir().CreateCondBr(condition().value(), inside, after);
  fill_block(inside, body, head);
  forbid_unrolling(ir().GetInsertBlock()->getTerminator());
  ir().SetInsertPoint(after);
}

void for_range(Reg first, Reg last, const std::function<void(Reg)>& body, int64_t step) {
  // The test is at the bottom, so that invariant loads can be hoisted out of the body.
  if_then(first < last, [&] {
    if (auto* once = llvm::dyn_cast<llvm::ConstantInt>((last - first <= step).value());
        once != nullptr && once->isOne()) {
      return body(first);
    }
    llvm::BasicBlock* before = ir().GetInsertBlock();
    llvm::BasicBlock* inside = new_block();
    ir().CreateBr(inside);
    ir().SetInsertPoint(inside);
    llvm::PHINode* counter = ir().CreatePHI(first.value()->getType(), 2);
    body({counter, first.dtype()});
    const Reg next(ir().CreateNSWAdd(counter, constant(first.dtype(), step).value()),
                   first.dtype());
    counter->addIncoming(first.value(), before);
    counter->addIncoming(next.value(), ir().GetInsertBlock());
    llvm::BasicBlock* after = new_block();
    llvm::MDNode* weights = turn_weights(last - first, step);
    forbid_unrolling(ir().CreateCondBr((next < last).value(), inside, after, weights));
    ir().SetInsertPoint(after);
  });
}

Reg at_entry(const std::function<Reg()>& body) {
  const llvm::IRBuilder<>::InsertPointGuard restore(ir());
  llvm::BasicBlock& entry = ir().GetInsertBlock()->getParent()->getEntryBlock();
  if (llvm::Instruction* last = entry.getTerminator()) ir().SetInsertPoint(last);
  return body();
}

std::vector<Pointer> choose(Reg index, const std::vector<std::vector<Pointer>>& choices) {
  if (choices.size() == 1) return choices[0];
  llvm::BasicBlock* after = new_block();
  std::vector<llvm::BasicBlock*> cases(choices.size());
  for (llvm::BasicBlock*& block : cases) block = new_block();
  llvm::SwitchInst* jump = ir().CreateSwitch(index.value(), cases[0]);
  for (size_t i = 0; i < cases.size(); ++i) {
    if (i > 0)
      jump->addCase(llvm::cast<llvm::ConstantInt>(constant(index.dtype(), i).value()), cases[i]);
    fill_block(cases[i], {}, after);
  }
  ir().SetInsertPoint(after);
  std::vector<Pointer> chosen;
  for (size_t j = 0; j < choices[0].size(); ++j) {
    llvm::PHINode* merged = ir().CreatePHI(choices[0][j].value()->getType(), cases.size());
    for (size_t i = 0; i < cases.size(); ++i) merged->addIncoming(choices[i][j].value(), cases[i]);
    chosen.emplace_back(merged, choices[0][j].dtype());
  }
  return chosen;
}

llvm::Function* define_function(const std::string& name, llvm::Type* result,
                                llvm::ArrayRef<llvm::Type*> parameters,
                                const std::function<void(llvm::Function&)>& body) {
  auto* function =
      llvm::Function::Create(llvm::FunctionType::get(result, parameters, false),
                             llvm::GlobalValue::InternalLinkage, name, current_emission->module);
  function->setDoesNotThrow();
  function->addFnAttr(llvm::Attribute::NoInline);
  function->addFnAttr("no-builtins");
  function->addFnAttr("no-jump-tables", "true");
  if (!current_target().is_gpu() && current_target().cpu().vector_bytes == 64) {
    function->addFnAttr("prefer-vector-width", "512");
    function->addFnAttr("min-legal-vector-width", "512");
  }
  if (!current_target().extension.empty()) {
    function->addFnAttr("target-features", extension_feature(current_target().cpu()));
  }
  const llvm::IRBuilder<>::InsertPointGuard restore(ir());
  ir().SetInsertPoint(llvm::BasicBlock::Create(ir().getContext(), "", function));
  body(*function);
  return function;
}

Reg outlined(const std::string& name, const std::vector<Reg>& arguments, DType result,
             const std::function<Reg(const std::vector<Reg>&)>& body) {
  std::vector<llvm::Value*> values;
  std::vector<llvm::Type*> types;
  for (Reg argument : arguments) {
    values.push_back(argument.value());
    types.push_back(argument.value()->getType());
  }
  llvm::Function* function = current_emission->module.getFunction(name);
  if (function == nullptr) {
    function = define_function(name, register_type(result), types, [&](llvm::Function& self) {
      std::vector<Reg> parameters;
      for (llvm::Argument& parameter : self.args()) {
        parameters.emplace_back(&parameter, arguments[parameter.getArgNo()].dtype());
      }
      ir().CreateRet(body(parameters).value());
    });
    // Its only memory is constant tables.
    function->setDoesNotAccessMemory();
    function->setWillReturn();
  }
  return {ir().CreateCall(function, values), result};
}

}  // namespace detc
