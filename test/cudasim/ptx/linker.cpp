#include "ptx/linker.h"

#include <charconv>

namespace cudasim {
namespace {

uint64_t reserve(uint64_t& used, const Variable& variable) {
  const uint64_t start = (used + variable.alignment - 1) / variable.alignment * variable.alignment;
  used = start + variable.bytes;
  return start;
}

const Opcode* find_opcode(const Decoder& decoder) {
  const auto arithmetic = decoder.last_type().is_float() ? float_opcodes() : integer_opcodes();
  for (const auto table :
       {memory_opcodes(), move_opcodes(), arithmetic, collective_opcodes(), matrix_opcodes()}) {
    for (const Opcode& opcode : table) {
      if (opcode.name == decoder.opcode()) return &opcode;
    }
  }
  return nullptr;
}

bool is_call(const Statement& statement) {
  return statement.kind == Statement::Instruction &&
         (statement.name == "call" || statement.name == "call.uni");
}

}  // namespace

Kernel Linker::link(const Function& entry) {
  kernel_.name = entry.name;
  if (entry.max_threads != 0) kernel_.max_threads = std::min<uint64_t>(entry.max_threads, 1024);
  kernel_.required_block = entry.required_block;
  carry = allocate(false);
  decode_with_callees(entry);
  kernel_.entry = callees_[entry.name].entry;
  return std::move(kernel_);
}

const Function& Linker::called_function(const Statement& call) const {
  for (const Term& operand : call.operands) {
    for (const Function& function : source.functions) {
      if (function.name == operand.name && !function.is_kernel) return function;
    }
  }
  fail(Result::InvalidPtx,
       {"PTX line ", call.line, ": the module does not define the function that is called"});
}

// Callees come first, and so rank lowest: lanes that skip a call wait for those that make it.
void Linker::decode_with_callees(const Function& function) {
  const auto [callee, is_new] = callees_.try_emplace(function.name);
  if (callee->second.decoded) return;
  if (!is_new) {
    fail(Result::InvalidPtx, {"PTX line ", function.line, ": ", function.name,
                              " is recursive, which is not supported"});
  }
  for (const Statement& statement : function.body) {
    if (is_call(statement)) decode_with_callees(called_function(statement));
  }
  decode_function(function, callee->second);
}

void Linker::decode_function(const Function& function, Callee& callee) {
  function_ = &function;
  symbols_.clear();
  register_ranges_.clear();
  labels_.clear();
  jumps_.clear();
  products.clear();
  for (const Variable& variable : function.parameters) {
    Symbol symbol{&variable, Space::Param};
    if (function.is_kernel) {
      symbol.address = reserve(kernel_.parameter_bytes, variable);
      kernel_.parameters.push_back({std::string(variable.name), symbol.address, variable.bytes});
    } else {
      symbol = place(variable);
    }
    callee.parameters.push_back(symbols_[{0, variable.name}] = symbol);
  }
  for (const Variable& variable : function.results) {
    callee.results.push_back(symbols_[{0, variable.name}] = place(variable));
  }
  for (const Variable& variable : function.variables) {
    if (variable.range != 0) {
      register_ranges_[{variable.scope, variable.name}] = &variable;
    } else {
      symbols_[{variable.scope, variable.name}] = place(variable);
    }
  }

  callee.entry = position();
  for (const Statement& statement : function.body) decode_statement(statement);
  // Every `ret` jumps here. A function returns through a table of its call sites.
  callee.exit = position();
  callee.call_site = allocate(false);
  emit({.flow = function.is_kernel ? Flow::Exit : Flow::Table,
        .operands = {callee.call_site},
        .line = function.line});
  resolve_jumps(callee.exit);
  rank_for_reconvergence(kernel_.code, callee.entry);
  callee.decoded = true;
}

void Linker::decode_statement(const Statement& statement) {
  if (statement.kind != Statement::Instruction) {
    labels_[{statement.scope, statement.name}] = {position(), &statement};
    products.clear();
    return;
  }
  Decoder decoder(*this, statement);
  if (is_call(statement)) return decode_call(decoder);
  if (!decode_control(decoder)) {
    const Opcode* opcode = find_opcode(decoder);
    if (opcode == nullptr) decoder.reject({"unknown instruction"});
    opcode->decode(decoder);
  }
  decoder.finish();
}

bool Linker::decode_control(Decoder& decoder) {
  const std::string_view opcode = decoder.opcode();
  Instruction& instruction = decoder.instruction;
  if (opcode == "exit") {
    instruction.flow = Flow::Exit;
    return true;
  }
  if (opcode == "bra" || opcode == "ret") {
    instruction.flow = Flow::Branch;
  } else if (opcode == "brx" && decoder.has("idx")) {
    instruction.flow = Flow::Table;
    decoder.reads(kU32);
  } else {
    return false;
  }
  decoder.has("uni");
  jumps_.push_back(
      {position(), &decoder.statement_, opcode == "ret" ? "" : decoder.take_operand().name});
  return true;
}

void Linker::decode_call(Decoder& decoder) {
  Callee& callee = callees_[called_function(decoder.statement_).name];
  const Term none{.kind = Term::List};
  const Term& results = decoder.peek_operand().kind == Term::List ? decoder.take_operand() : none;
  decoder.take_operand();
  pass(decoder, decoder.has_operand() ? decoder.take_operand() : none, callee.parameters, true);
  const size_t site = kernel_.code[callee.exit].targets.size();
  decoder.emit_before(copy_handler(false), {callee.call_site, constant(site, false)});
  decoder.has("uni");
  decoder.instruction.flow = Flow::Call;
  decoder.instruction.targets = {callee.entry};
  decoder.finish();
  kernel_.code[callee.exit].targets.push_back(position());
  pass(decoder, results, callee.results, false);
}

void Linker::pass(Decoder& decoder, const Term& list, const std::vector<Symbol>& formals, bool in) {
  if (list.items.size() != formals.size()) decoder.reject({"the call does not fit the function"});
  for (size_t i = 0; i < formals.size(); ++i) {
    const Symbol* actual = find(list.items[i].name, decoder.statement_.scope);
    if (actual == nullptr || actual->space != Space::Local ||
        actual->variable->bytes != formals[i].variable->bytes) {
      decoder.reject({"'", list.items[i].name, "' is not a .param variable of the right size"});
    }
    Instruction& copy = decoder.emit_before(copy_parameter, {});
    copy.address.offset = in ? formals[i].address : actual->address;
    copy.source_address.offset = in ? actual->address : formals[i].address;
    copy.bytes = actual->variable->bytes;
  }
}

const Linker::Label& Linker::label(std::string_view name, const Statement& user) const {
  for (int scope = user.scope; scope >= 0; scope = function_->enclosing_scope[scope]) {
    if (const auto found = labels_.find({scope, name}); found != labels_.end()) {
      return found->second;
    }
  }
  fail(Result::InvalidPtx, {"PTX line ", user.line, ": unknown label '", name, "'"});
}

void Linker::resolve_jumps(uint32_t exit) {
  for (const Jump& jump : jumps_) {
    Instruction& instruction = kernel_.code[jump.from];
    if (instruction.flow == Flow::Branch) {
      instruction.targets = {jump.label.empty() ? exit
                                                : label(jump.label, *jump.statement).position};
      continue;
    }
    for (const Term& target : label(jump.label, *jump.statement).statement->operands) {
      instruction.targets.push_back(label(target.name, *jump.statement).position);
    }
  }
}

Linker::Symbol Linker::place(const Variable& variable) {
  Symbol symbol{&variable, variable.space};
  if (variable.space == Space::Register) {
    symbol.slot = allocate(variable.type.width() == 64);
  } else if (variable.space == Space::Local || variable.space == Space::Param) {
    symbol.space = Space::Local;
    symbol.address = reserve(kernel_.local_bytes, variable);
  } else if (variable.space == Space::Shared && variable.external) {
    symbol.address = kSharedStride;
  } else if (variable.space == Space::Shared) {
    reserve(kernel_.shared_bytes, variable);
    // Aligned as declared, and no better.
    symbol.address = (kernel_.shared_variables.size() + 2) * kSharedStride + variable.alignment;
    kernel_.shared_variables.push_back(
        {std::string(variable.name), symbol.address, variable.bytes});
  } else if (const auto global = globals_.find(variable.name); global != globals_.end()) {
    symbol.address = global->second;
  } else {
    fail(Result::InvalidPtx,
         {"PTX line ", variable.line, ": '", variable.name, "' is not defined at module scope"});
  }
  return symbol;
}

const Linker::Symbol* Linker::find(std::string_view name, int scope) {
  const std::string_view stem = name.substr(0, name.find_last_not_of("0123456789") + 1);
  uint64_t number = UINT64_MAX;
  std::from_chars(name.begin() + stem.size(), name.end(), number);
  for (; scope >= 0; scope = function_->enclosing_scope[scope]) {
    if (const auto found = symbols_.find({scope, name}); found != symbols_.end()) {
      return &found->second;
    }
    const auto range = register_ranges_.find({scope, stem});
    if (range != register_ranges_.end() && number < range->second->range) {
      return &(symbols_[{scope, name}] = place(*range->second));
    }
  }
  if (const auto found = module_symbols_.find(name); found != module_symbols_.end()) {
    return &found->second;
  }
  for (const Variable& variable : source.variables) {
    if (variable.name == name) return &(module_symbols_[name] = place(variable));
  }
  return nullptr;
}

Slot Linker::special(std::string_view name) {
  for (const Kernel::Special& used : kernel_.specials) {
    if (special_registers()[used.index].name == name) return used.slot;
  }
  for (size_t index = 0; index < special_registers().size(); ++index) {
    if (special_registers()[index].name != name) continue;
    kernel_.specials.push_back({allocate(false), static_cast<int>(index)});
    return kernel_.specials.back().slot;
  }
  return {};
}

Slot Linker::constant(uint64_t value, bool wide) {
  Slot& slot = constants_[{value, wide}];
  if (!slot) {
    slot = allocate(wide);
    kernel_.constants.push_back({slot, value});
  }
  return slot;
}

Slot Linker::allocate(bool wide) {
  const Slot slot{kernel_.register_bytes, wide};
  kernel_.register_bytes += kLanes * (wide ? 8 : 4);
  return slot;
}

Instruction& Linker::emit(Instruction instruction) {
  instruction.index = position();
  return kernel_.code.emplace_back(std::move(instruction));
}

Kernel decode_kernel(const Source& source, const Function& entry, const GlobalAddresses& globals,
                     Random& random) {
  return Linker(source, globals, random).link(entry);
}

}  // namespace cudasim
