#include "frontend/onnx/draft/names.h"

#include <algorithm>
#include <cctype>

#include "frontend/json/json.h"

namespace detc::onnx {
namespace {

using Entry = Draft::Entry;

std::string_view step_name(const Entry& entry) {
  if (entry.op != nullptr) return entry.op->name;
  if (entry.control != nullptr) return entry.control->kind == Control::Kind::If ? "if" : "loop";
  return is_tensor(entry) ? "constant" : entry.value.op() == Op::Size ? "turn" : "state";
}

bool is_dimension(const Entry& entry) {
  if (entry.op == nullptr) return entry.value.op() == Op::Size;
  return entry.op->name == "measure" || entry.op->name == "size_of";
}

/// The length of the name or number that starts the text of a formula, or else 1.
size_t token_length(std::string_view text) {
  const auto is_inside = [](unsigned char c) {
    return c >= 0x80 || std::isalnum(c) != 0 || c == '_' || c == '.';
  };
  if (text[0] != '\'')
    return std::max<size_t>(std::ranges::find_if_not(text, is_inside) - text.begin(), 1);
  size_t end = text.find('\'', 1);
  while (text.substr(end).starts_with("''")) end = text.find('\'', end + 2);
  return end + 1;
}

}  // namespace

DocumentNames::DocumentNames(const Draft& draft, const Outline& outline,
                             const std::vector<Term>& outputs)
    : draft_(draft), outline_(outline), values_(draft.entries().size()) {
  // Where names clash, inputs and outputs keep theirs, and then the model's other values.
  for (const auto* terms : {&draft.inputs(), &outputs}) {
    for (Term term : *terms) {
      if (of(term).empty()) values_[term.id()] = claim(draft[term].name, false);
    }
  }
  uses_.emplace("__metadata__", 1);  // Safetensors reserves it.
  name_block(kTopLevel);
}

std::string DocumentNames::claim(const std::string& wanted, bool is_dim) {
  const std::string base = as_utf8(wanted);
  std::string name = base;
  while (!uses_.emplace(name, 1).second || (is_dim && draft_.ranges().contains(name)))
    name = cat(base, '_', ++uses_.at(base));
  if (is_dim) dims_.insert(name);
  return taken_.emplace_back(std::move(name));
}

std::string DocumentNames::shortened_in(RegionId region, std::string name) const {
  if (region == kTopLevel) return name;
  const Region& own = draft_.control()[region];
  const std::string_view branch = own.kind == Region::Kind::Then ? "/then/" : "/else/";
  for (const std::string& prefix : {cat(own.name, own.is_loop() ? "/" : branch), own.name + '/'}) {
    if (name.size() > prefix.size() && name.starts_with(prefix)) return name.substr(prefix.size());
  }
  return name;
}

void DocumentNames::name_block(RegionId region) {
  const size_t taken_outside = taken_.size();
  const std::vector<size_t>& order = outline_.block(region).order;
  for (const bool is_named : {true, false}) {
    for (size_t id : order) {
      const Entry& entry = draft_.entries()[id];
      if (!values_[id].empty() || entry.name.empty() == is_named) continue;
      const std::string name = is_named ? entry.name : cat(*entry.stem, '/', step_name(entry));
      values_[id] = claim(shortened_in(region, name), is_dimension(entry));
    }
  }
  for (size_t id : order) {
    for (int64_t axis : outline_.named_axes(id))
      axes_[{id, axis}] = claim(cat(values_[id], '.', axis), true);
  }
  for (size_t id : order) {
    const Entry& entry = draft_.entries()[id];
    if (entry.control == nullptr || entry.place > 0) continue;
    for (const Subgraph& subgraph : entry.control->subgraphs) name_block(subgraph.region);
  }
  for (; region != kTopLevel && taken_.size() > taken_outside; taken_.pop_back())
    uses_.erase(taken_.back());
}

std::string DocumentNames::of_dim(const std::string& dim, RegionId region) const {
  const Draft::Origin* origin = outline_.origin_of(dim, region);
  if (origin == nullptr) return dim;
  return origin->axis ? of_axis(origin->term.id(), *origin->axis) : of(origin->term);
}

std::string DocumentNames::text_of(const Formula& formula, RegionId region) const {
  std::map<std::string, std::string, std::less<>> spellings;
  for (const std::string& dim : formula.names())
    spellings[Formula::spell(dim)] = Formula::spell(of_dim(dim, region));
  std::string text;
  for (std::string_view rest = formula.text(); !rest.empty();) {
    const std::string_view token = rest.substr(0, token_length(rest));
    rest.remove_prefix(token.size());
    const auto found = rest.starts_with('(') ? spellings.end() : spellings.find(token);
    text += found != spellings.end() ? found->second : token;
  }
  return text;
}

std::string DocumentNames::text_of(const Size& size, RegionId region) const {
  const std::string first = size.dims().begin()->first;
  if (to_string(size) == Formula::spell(first)) return of_dim(first, region);
  std::string text = text_of(size.formula(), region);
  while (draft_.ranges().contains(text) || dims_.contains(text)) text = cat('(', text, ')');
  return text;
}

std::string size_text(const Size& size, const DimRanges& ranges) {
  std::string text = to_string(size);
  std::string first = size.dims().begin()->first;
  if (text == Formula::spell(first)) return first;
  // A text that is the name of a dimension is read as that dimension.
  while (ranges.contains(text)) text = cat('(', text, ')');
  return text;
}

std::string as_utf8(const std::string& text) {
  if (std::ranges::all_of(text, [](unsigned char c) { return c < 0x80; })) return text;
  return *parse_json(quote(text), "").as<std::string>();
}

}  // namespace detc::onnx
