#include <algorithm>
#include <bit>
#include <cctype>
#include <charconv>

#include "fault.h"
#include "ptx/syntax.h"

namespace cudasim {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_word_letter(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '$' || c == '%';
}

/// Cuts PTX into words, directives, strings and single marks. The end is an empty token.
class Tokens {
 public:
  explicit Tokens(std::string_view ptx) : rest_(ptx) { take(); }

  std::string_view peek() const { return token_; }
  int line() const { return line_; }

  std::string_view take() {
    const std::string_view taken = token_;
    skip_blanks();
    token_ = rest_.substr(0, token_length());
    rest_.remove_prefix(token_.size());
    return taken;
  }
  bool accept(std::string_view token) {
    if (token_ != token) return false;
    take();
    return true;
  }
  void expect(std::string_view token) {
    if (!accept(token)) unexpected(text({"'", token, "'"}));
  }
  void skip_line() {
    for (const int first = line_; line_ == first && !token_.empty();) take();
  }
  void skip_past(std::string_view token) {
    while (!token_.empty() && token_ != token) take();
    expect(token);
  }
  [[noreturn]] void unexpected(std::string_view wanted) const {
    fail(Result::InvalidPtx, {"PTX line ", line_, ": expected ", wanted, ", found '",
                              token_.empty() ? "the end" : token_, "'"});
  }

 private:
  void skip_blanks() {
    while (!rest_.empty()) {
      size_t length = 1;
      if (rest_.starts_with("//")) {
        length = std::min(rest_.find('\n'), rest_.size());
      } else if (rest_.starts_with("/*")) {
        length = std::min(rest_.find("*/", 2), rest_.size() - 2) + 2;
      } else if (std::isspace(static_cast<unsigned char>(rest_[0])) == 0) {
        return;
      }
      line_ += static_cast<int>(std::count(rest_.begin(), rest_.begin() + length, '\n'));
      rest_.remove_prefix(length);
    }
  }

  size_t token_length() const {
    if (rest_.empty()) return 0;
    if (rest_[0] == '"') return std::min(rest_.find('"', 1), rest_.size() - 1) + 1;
    const bool directive = rest_[0] == '.';
    if (!directive && !is_word_letter(rest_[0])) return 1;
    size_t length = 1;
    while (length < rest_.size()) {
      if (is_word_letter(rest_[length]) || (rest_[length] == '.' && !directive)) {
        ++length;
      } else if (rest_.substr(length, 2) == "::") {
        length += 2;
      } else {
        break;
      }
    }
    return length;
  }

  std::string_view rest_, token_;
  int line_ = 1;
};

class Parser : Tokens {
 public:
  using Tokens::Tokens;

  Source source() {
    Source source;
    header(source);
    while (!peek().empty()) {
      if (peek() == ".file") {
        skip_line();
      } else if (accept(".pragma")) {
        skip_past(";");
      } else {
        definition(source);
      }
    }
    return source;
  }

 private:
  void header(Source& source) {
    expect(".version");
    const Term version = literal();
    if (version.kind != Term::Double) unexpected("a version such as 7.0 before this");
    source.version = static_cast<int>(std::bit_cast<double>(version.bits) * 10 + 0.01);
    expect(".target");
    if (!peek().starts_with("sm_")) unexpected("a target such as sm_80");
    const std::string_view target = take();
    source.target_is_exact =
        std::from_chars(target.begin() + 3, target.end(), source.target).ptr != target.end();
    expect(".address_size");
    expect("64");
  }

  void definition(Source& source) {
    const bool external = accept(".extern");
    if (!accept(".visible")) accept(".weak");
    if (peek() == ".entry" || peek() == ".func") {
      Function parsed = signature();
      if (accept(";")) return;
      body(parsed);
      source.functions.push_back(std::move(parsed));
    } else {
      source.variables.push_back(declarator(declaration()));
      source.variables.back().external = external;
      expect(";");
    }
  }

  Function signature() {
    Function function{.line = line()};
    function.is_kernel = take() == ".entry";
    function.results = parameters();
    function.name = name();
    function.parameters = parameters();
    while (peek().starts_with('.')) {
      if (accept(".maxntid")) {
        function.max_threads = 1;
        for (const uint64_t size : integers()) function.max_threads *= size;
      } else if (accept(".reqntid")) {
        function.required_block = integers();
        function.required_block.resize(3, 1);
      } else if (accept(".minnctapersm") || accept(".maxnreg")) {
        integer();
      } else if (!accept(".noreturn")) {
        unexpected("a known function directive");
      }
    }
    return function;
  }

  std::vector<Variable> parameters() {
    std::vector<Variable> list;
    if (!accept("(") || accept(")")) return list;
    do {
      if (peek() != ".param") unexpected("'.param'");
      list.push_back(declarator(declaration()));
    } while (accept(","));
    expect(")");
    return list;
  }

  /// The part of a declaration before its names.
  Variable declaration() {
    Variable variable{.line = line()};
    const auto space = peek().starts_with('.') ? space_named(peek().substr(1)) : std::nullopt;
    if (!space) unexpected("a declaration");
    take();
    variable.space = *space;
    if (accept(".align")) variable.alignment = integer();
    if (!std::has_single_bit(variable.alignment)) unexpected("a power of two before this");
    const auto type = peek().starts_with('.') ? type_named(peek().substr(1)) : std::nullopt;
    if (!type) unexpected("a type");
    take();
    variable.type = *type;
    variable.bytes = type->bytes();
    variable.alignment = std::max(variable.alignment, variable.bytes);
    if (accept(".ptr")) {
      if (peek().starts_with('.') && space_named(peek().substr(1))) take();
      if (accept(".align")) integer();
    }
    return variable;
  }

  Variable declarator(Variable variable) {
    variable.name = name();
    if (accept("<")) {
      variable.range = integer();
      expect(">");
    }
    while (accept("[")) {
      variable.bytes *= peek() == "]" ? 0 : integer();
      expect("]");
    }
    if (accept("=")) {
      Term value = term();
      variable.initializer = value.kind == Term::List ? std::move(value.items) : std::vector{value};
      if (variable.bytes == 0) variable.bytes = variable.initializer.size() * variable.type.bytes();
    }
    return variable;
  }

  void body(Function& function) {
    expect("{");
    for (int scope = 0; scope >= 0;) {
      if (accept("{")) {
        function.enclosing_scope.push_back(scope);
        scope = static_cast<int>(function.enclosing_scope.size()) - 1;
      } else if (accept("}")) {
        scope = function.enclosing_scope[scope];
      } else if (peek() == ".loc") {
        skip_line();
      } else if (accept(".pragma")) {
        skip_past(";");
      } else if (peek().starts_with('.')) {
        Variable common = declaration();
        common.scope = scope;
        do function.variables.push_back(declarator(common));
        while (accept(","));
        expect(";");
      } else {
        function.body.push_back(statement(scope));
      }
    }
  }

  Statement statement(int scope) {
    Statement statement{.line = line(), .scope = scope};
    if (accept("@")) statement.guard = term();
    statement.name = name();
    if (accept(":")) {
      statement.kind = accept(".branchtargets") ? Statement::BranchTargets : Statement::Label;
      if (statement.kind == Statement::Label) return statement;
    }
    statement.operands = terms(";");
    return statement;
  }

  std::vector<Term> terms(std::string_view closer) {
    std::vector<Term> list;
    if (accept(closer)) return list;
    do list.push_back(term());
    while (accept(","));
    expect(closer);
    return list;
  }

  Term term() {
    if (accept("{")) return {.kind = Term::List, .items = terms("}")};
    if (accept("(")) return {.kind = Term::List, .items = terms(")")};
    if (accept("[")) {
      Term address = term();
      address.kind = Term::Address;
      expect("]");
      return address;
    }
    if (peek() == "-" || (!peek().empty() && is_digit(peek()[0]))) return literal();
    Term named{.negated = accept("!")};
    named.name = name();
    if (accept("+") || peek() == "-") named.bits = integer();
    if (accept("|")) return {.kind = Term::Pair, .items = {named, term()}};
    return named;
  }

  Term literal() {
    const bool negative = accept("-");
    std::string_view digits = peek();
    Term value{.kind = Term::Integer};
    std::from_chars_result end{};
    if (digits.find('.') != std::string_view::npos) {
      double number = 0;
      end = std::from_chars(digits.begin(), digits.end(), number);
      value = {.kind = Term::Double, .bits = std::bit_cast<uint64_t>(number)};
    } else {
      if (digits.ends_with('U')) digits.remove_suffix(1);
      const int prefix = digits.size() > 1 && digits[0] == '0' ? std::tolower(digits[1]) : 0;
      if (prefix == 'f') value.kind = Term::Single;
      if (prefix == 'd') value.kind = Term::Double;
      const int base = prefix == 0 ? 10 : prefix == 'b' ? 2 : std::isalpha(prefix) != 0 ? 16 : 8;
      if (base == 2 || base == 16) digits.remove_prefix(2);
      end = std::from_chars(digits.begin(), digits.end(), value.bits, base);
    }
    if (end.ec != std::errc() || end.ptr != digits.end()) unexpected("a number");
    take();
    if (negative && value.kind == Term::Integer) value.bits = -value.bits;
    if (negative && value.kind == Term::Single) value.bits ^= uint64_t{1} << 31;
    if (negative && value.kind == Term::Double) value.bits ^= uint64_t{1} << 63;
    return value;
  }

  uint64_t integer() {
    const Term value = literal();
    if (value.kind != Term::Integer) unexpected("an integer before this");
    return value.bits;
  }

  std::vector<uint64_t> integers() {
    std::vector<uint64_t> list{integer()};
    while (accept(",")) list.push_back(integer());
    return list;
  }

  std::string_view name() {
    if (peek().empty() || !is_word_letter(peek()[0])) unexpected("a name");
    return take();
  }
};

}  // namespace

std::optional<Type> type_named(std::string_view name) {
  static constexpr std::pair<std::string_view, Type> kTypes[] = {{"b32", {Type::Bits, 32}},
                                                                 {"b64", {Type::Bits, 64}},
                                                                 {"b16", {Type::Bits, 16}},
                                                                 {"b8", {Type::Bits, 8}},
                                                                 {"u32", {Type::Unsigned, 32}},
                                                                 {"u64", {Type::Unsigned, 64}},
                                                                 {"u16", {Type::Unsigned, 16}},
                                                                 {"u8", {Type::Unsigned, 8}},
                                                                 {"s32", {Type::Signed, 32}},
                                                                 {"s64", {Type::Signed, 64}},
                                                                 {"s16", {Type::Signed, 16}},
                                                                 {"s8", {Type::Signed, 8}},
                                                                 {"f32", {Type::Float, 32}},
                                                                 {"f64", {Type::Float, 64}},
                                                                 {"f16", {Type::Float, 16}},
                                                                 {"bf16", {Type::BFloat, 16}},
                                                                 {"f16x2", {Type::Float, 16, 2}},
                                                                 {"bf16x2", {Type::BFloat, 16, 2}},
                                                                 {"pred", kPredicate}};
  for (const auto& [spelling, type] : kTypes) {
    if (spelling == name) return type;
  }
  return std::nullopt;
}

std::optional<Space> space_named(std::string_view name) {
  if (name == "global") return Space::Global;
  if (name == "const") return Space::Const;
  if (name == "shared" || name == "shared::cta") return Space::Shared;
  if (name == "local") return Space::Local;
  if (name == "param" || name == "param::entry" || name == "param::func") return Space::Param;
  if (name == "reg") return Space::Register;
  return std::nullopt;
}

Source parse_ptx(std::string_view ptx) { return Parser(ptx).source(); }

}  // namespace cudasim
