#include "frontend/ir/axes.h"
#include "frontend/onnx/ops/table.h"

namespace detc::onnx {
namespace {

Outputs sequence_of(const Site& site, std::vector<Term> terms) {
  site.draft().spend(static_cast<double>(terms.size()) / 64);
  return std::vector<Datum>{std::make_shared<const std::vector<Term>>(std::move(terms))};
}

const Pile* pile_of(const Site& site) {
  return site.has_input(0) ? std::get_if<Pile>(site.inputs().data()) : nullptr;
}

/// Of a pile that a loop has finished.
const std::vector<Term>& blocks_of(const Pile& pile) {
  if (pile.before != nullptr) fail("a loop without a fixed count can only append to its sequence");
  return pile.blocks;
}

/// The place that an input gives, or else `last`, which is the highest allowed.
int64_t place_in_sequence(const Site& site, size_t input, int64_t last) {
  const int64_t given = site.has_input(input) ? site.known_size(input).fixed() : last;
  const int64_t length = std::ssize(site.sequence(0));
  const int64_t place = given < 0 ? given + length : given;
  if (place < 0 || place > last) fail("the place ", given, " is outside a sequence of ", length);
  return place;
}

Outputs lower_length(const Site& site) {
  const Pile* pile = pile_of(site);
  if (pile == nullptr) return integers(site.draft(), {}, {std::ssize(site.sequence(0))});
  Size length;
  for (Term block : blocks_of(*pile)) length += block.size(0);
  return size_scalar(site.draft(), DType::I64, length);
}

Outputs lower_at(const Site& site) {
  if (const Pile* pile = pile_of(site)) {
    const Term all = concat(blocks_of(*pile), 0);
    const Size given = site.known_size(1);
    return element_of(all, 0,
                      site.draft().decide(given < 0, "the place") ? given + all.size(0) : given);
  }
  const std::vector<Term>& terms = site.sequence(0);
  return terms[place_in_sequence(site, 1, std::ssize(terms) - 1)];
}

Outputs lower_insert(const Site& site) {
  if (const Pile* pile = pile_of(site); pile != nullptr && !site.has_input(2)) {
    site.draft().spend(static_cast<double>(pile->blocks.size()) / 64);
    return std::vector<Datum>{Pile{joined(pile->blocks, {unsqueeze(site[1], 0)}), pile->before}};
  }
  std::vector<Term> terms = site.sequence(0);
  terms.insert(terms.begin() + place_in_sequence(site, 2, std::ssize(terms)), site[1]);
  return sequence_of(site, std::move(terms));
}

Outputs lower_erase(const Site& site) {
  std::vector<Term> terms = site.sequence(0);
  terms.erase(terms.begin() + place_in_sequence(site, 1, std::ssize(terms) - 1));
  return sequence_of(site, std::move(terms));
}

Outputs lower_split(const Site& site) {
  const Term x = site[0];
  const int64_t axis = site.axis(x.rank(), 0);
  const Size& size = x.size(axis);
  Shape lengths = site.has_input(1) ? site.known_sizes(1) : Shape{1};
  if (!site.has_input(1) || site[1].rank() == 0) {
    const Size each = lengths[0];
    site.draft().require(each >= 1, "the parts' length must be at least 1");
    const int64_t count = (divides(each, size) ? size / each : ceil_div(size, each)).fixed();
    site.draft().spend(static_cast<double>(count));
    lengths.assign(count, each);
    if (count > 0) lengths.back() = size - (count - 1) * each;
  }
  const bool drops_axis = !site.has_input(1) && !site.flag("keepdims", true);
  std::vector<Term> parts;
  parts.reserve(lengths.size());
  Size start;
  for (const Size& length : lengths) {
    parts.push_back(drops_axis ? element_of(x, axis, start)
                               : slice_axis(x, axis, start, start + length));
    start += length;
  }
  site.draft().require(same_size(start, size), "its lengths add up to ", start,
                       ", and the axis has ", size);
  return sequence_of(site, std::move(parts));
}

Outputs lower_concat(const Site& site) {
  const int64_t axis = site.integer("axis");
  const bool stacks = site.flag("new_axis");
  const Pile* pile = pile_of(site);
  if (pile == nullptr)
    return stacks ? stack(site.sequence(0), axis) : concat(site.sequence(0), axis);
  std::vector<Term> parts;
  for (Term block : blocks_of(*pile)) {
    const int64_t place = checked_axis(axis, block.rank() - (stacks ? 0 : 1));
    Shape shape = drop_axes(block.shape(), {0});
    if (!stacks) shape[place] *= block.size(0);
    block = move_axis(block, 0, place);
    parts.push_back(stacks ? block : reshape(block, shape));
  }
  return concat(parts, axis);
}

}  // namespace

std::vector<OnnxOp> sequence_ops() {
  return {
      {"SequenceEmpty", 0, "dtype", [](const Site& site) { return sequence_of(site, {}); }},
      {"SequenceConstruct", kAnyNumber, "",
       [](const Site& site) { return sequence_of(site, site.tensors()); }},
      {"SequenceLength", 1, "", lower_length},
      {"SequenceAt", 2, "", lower_at, {1}},
      {"SequenceInsert", 3, "", lower_insert, {2}},
      {"SequenceErase", 2, "", lower_erase, {1}},
      {"SplitToSequence", 2, "axis keepdims", lower_split, {1}},
      {"ConcatFromSequence", 1, "axis new_axis", lower_concat},
  };
}

}  // namespace detc::onnx
