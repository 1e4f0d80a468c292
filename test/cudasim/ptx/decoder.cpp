#include "ptx/decoder.h"

#include <algorithm>
#include <bit>

#include "ptx/linker.h"

namespace cudasim {

uint64_t literal_bits(const Term& literal, Type type) {
  if (type == kPredicate) return literal.bits != 0 ? 1 : 0;
  if (type == kF32 && literal.kind == Term::Double) {
    return std::bit_cast<uint32_t>(static_cast<float>(std::bit_cast<double>(literal.bits)));
  }
  if (type == kF64 && literal.kind == Term::Single) {
    return std::bit_cast<uint64_t>(
        static_cast<double>(std::bit_cast<float>(static_cast<uint32_t>(literal.bits))));
  }
  return literal.bits;
}

Decoder::Decoder(Linker& linker, const Statement& statement)
    : linker_(linker), statement_(statement) {
  std::string_view rest = statement.name;
  opcode_ = rest.substr(0, rest.find('.'));
  for (rest.remove_prefix(opcode_.size()); !rest.empty();) {
    modifiers_.push_back(rest.substr(1, rest.find('.', 1) - 1));
    rest.remove_prefix(modifiers_.back().size() + 1);
  }
  instruction.line = statement.line;
  if (statement.guard) {
    instruction.guard = source({.name = statement.guard->name}, kPredicate);
    instruction.guard_negated = statement.guard->negated;
  }
}

bool Decoder::has(std::string_view modifier) {
  const auto found = std::find(modifiers_.begin(), modifiers_.end(), modifier);
  if (found == modifiers_.end()) return false;
  modifiers_.erase(found);
  return true;
}

int Decoder::choice(std::initializer_list<std::string_view> modifiers) {
  for (size_t i = 0; i < modifiers.size(); ++i) {
    if (has(modifiers.begin()[i])) return static_cast<int>(i);
  }
  return -1;
}

int Decoder::required_choice(std::initializer_list<std::string_view> modifiers) {
  const int chosen = choice(modifiers);
  if (chosen < 0) reject({"needs a modifier such as .", *modifiers.begin()});
  return chosen;
}

Type Decoder::take_type() {
  for (const std::string_view modifier : modifiers_) {
    if (const auto type = type_named(modifier); type && has(modifier)) return *type;
  }
  reject({"needs a known type"});
}

Type Decoder::last_type() const {
  return modifiers_.empty() ? Type{} : type_named(modifiers_.back()).value_or(Type{});
}

Space Decoder::take_space() {
  for (const std::string_view modifier : modifiers_) {
    const auto space = space_named(modifier);
    if (space && space != Space::Register && has(modifier)) return *space;
  }
  return Space::Generic;
}

const Term& Decoder::peek_operand() const {
  if (!has_operand()) reject({"too few operands"});
  return statement_.operands[next_operand_];
}

const Term& Decoder::take_operand() {
  const Term& term = peek_operand();
  ++next_operand_;
  return term;
}

bool Decoder::is_predicate(const Term& term) {
  const Linker::Symbol* symbol = linker_.find(term.name, statement_.scope);
  return symbol != nullptr && symbol->variable->type == kPredicate;
}

Slot Decoder::source(const Term& term, Type type, bool may_be_wider) {
  const bool wide = type.width() == 64;
  if (term.kind == Term::Integer || term.kind == Term::Single || term.kind == Term::Double) {
    return constant(literal_bits(term, type), wide);
  }
  if (term.kind != Term::Name) reject({"an operand must be a register or a literal"});
  if (term.name == "WARP_SZ") return constant(kLanes, wide);
  const Linker::Symbol* symbol = linker_.find(term.name, statement_.scope);
  if (symbol == nullptr) {
    const Slot special = linker_.special(term.name);
    if (!special || wide) reject({"unknown name '", term.name, "'"});
    return special;
  }
  if (!symbol->slot) return constant(symbol->address + term.bits, wide);
  const int width = symbol->variable->type.width();
  if (width < type.width() || (width > type.width() && !may_be_wider)) {
    reject({term.name, " has ", width, " bits, and the instruction needs ", type.width()});
  }
  if (term.bits != 0) reject({"only an address may have an offset"});
  if (!term.negated) return symbol->slot;
  const Slot opposite = temporary();
  emit_before(negate_predicate, {opposite, symbol->slot});
  return opposite;
}

Slot Decoder::destination(const Term& term, Type type, bool may_be_wider) {
  if (term.name == "_") return temporary(type.width() == 64);
  const Linker::Symbol* symbol = linker_.find(term.name, statement_.scope);
  if (symbol == nullptr || !symbol->slot || term.negated) {
    reject({"the destination '", term.name, "' is not a register"});
  }
  return written_.emplace_back(source(term, type, may_be_wider));
}

void Decoder::writes_with_predicate(Type type) {
  const Term& term = take_operand();
  const bool both = term.kind == Term::Pair;
  append(destination(both ? term.items[0] : term, type));
  append(both ? destination(term.items[1], kPredicate) : temporary());
}

void Decoder::append(Slot slot) {
  if (instruction.operand_count == instruction.operands.size()) reject({"too many operands"});
  instruction.operands[instruction.operand_count++] = slot;
}

Instruction::Address Decoder::take_address(Space& space) {
  const Term& term = take_operand();
  if (term.kind != Term::Address) reject({"expected an address in brackets"});
  if (term.name.empty()) return {constant(0), term.bits};
  const Linker::Symbol* symbol = linker_.find(term.name, statement_.scope);
  if (symbol == nullptr) reject({"unknown name '", term.name, "'"});
  if (symbol->slot) {
    if (space == Space::Param && !linker_.in_kernel()) space = Space::Local;
    return {symbol->slot, term.bits};
  }
  if (space != Space::Generic && space != symbol->variable->space) {
    reject({"'", term.name, "' is in another state space"});
  }
  space = symbol->space;
  return {constant(0), symbol->address + term.bits};
}

uint64_t Decoder::take_integer() {
  const Term& term = take_operand();
  if (term.kind != Term::Integer) reject({"expected an integer literal"});
  return term.bits;
}

Slot Decoder::constant(uint64_t value, bool wide) { return linker_.constant(value, wide); }
Slot Decoder::temporary(bool wide) { return linker_.allocate(wide); }
Slot Decoder::carry() { return linker_.carry; }
Random& Decoder::random() { return linker_.random; }

Instruction& Decoder::emit_before(Handler run, std::initializer_list<Slot> operands) {
  Instruction helper{.run = run,
                     .guard = instruction.guard,
                     .guard_negated = instruction.guard_negated,
                     .line = instruction.line};
  std::copy(operands.begin(), operands.end(), helper.operands.begin());
  return linker_.emit(std::move(helper));
}

Slot Decoder::copy_of(Slot slot) {
  const Slot copy = temporary(slot.wide);
  emit_before(copy_handler(slot.wide), {copy, slot});
  return copy;
}

void Decoder::remember_product(Slot result, Product product) { new_product_ = {result, product}; }

const Decoder::Product* Decoder::product_in(Slot slot) const {
  const auto found = linker_.products.find(slot.offset);
  return found == linker_.products.end() ? nullptr : &found->second;
}

void Decoder::require_target(int target) const {
  if (linker_.source.target < target) reject({"needs .target sm_", target, " or later"});
}

void Decoder::reject(Message why) const {
  fail(Result::InvalidPtx, {"PTX line ", statement_.line, ": ", statement_.name, ": ", text(why)});
}

void Decoder::finish() {
  if (!modifiers_.empty()) reject({"unknown modifier .", modifiers_.front()});
  if (has_operand()) reject({"too many operands"});
  for (const Slot slot : written_) linker_.products.erase(slot.offset);
  if (new_product_) linker_.products[new_product_->first.offset] = new_product_->second;
  linker_.emit(instruction);
}

}  // namespace cudasim
