#include "frontend/onnx/found/measures.h"

#include "frontend/onnx/draft/checked.h"

namespace detc::onnx {
namespace {

constexpr int64_t kLongestList = 256;
constexpr int kMostSteps = 64;
/// Each step of a difference may have two operands.
constexpr int kDeepestSum = 8;

bool operator==(const Element& a, const Element& b) {
  return a.value == b.value && a.position == b.position;
}

/// A `u64` beyond the largest `i64` becomes that.
Term as_i64(Term x) {
  return cast(x.dtype() == DType::U64 ? minimum(x, INT64_MAX) : x, DType::I64);
}

Extent shifted(Extent extent, const Size& by) {
  if (extent.least) *extent.least += by;
  if (extent.most) *extent.most += by;
  return extent;
}

/// Where x lies, if `factor` times x lies in `extent`.
Extent divided(Extent extent, int64_t factor) {
  if (extent.least) extent.least = ceil_div(*extent.least, factor);
  if (extent.most) *extent.most /= factor;
  return extent;
}

std::string label_of(const Site& site, size_t input) {
  return quote(shortened(site.operation().inputs[input]));
}

}  // namespace

Term Amount::term(Draft& draft) const {
  return formula() != nullptr ? size_scalar(draft, DType::I64, *formula())
                              : std::get<Term>(content_);
}

void Measures::teach(SizeFolder& folder) const {
  for (const auto& [element, size, region] : facts_) {
    if (draft_.control().encloses(region, region_)) folder.assume(element, size);
  }
}

SizeFolder& Measures::folder() {
  if (const RegionId region = draft_.builder().region(); region != region_) {
    region_ = region;
    folder_.forget();
    teach(folder_);
  }
  return folder_;
}

void Measures::learn(const Element& element, const Size& size) {
  folder().assume(element, size);
  facts_.push_back({element, size, region_});
}

std::optional<Term> Measures::term_of(Value value) {
  for (; entries_seen_ < draft_.entries().size(); ++entries_seen_) {
    terms_.emplace(draft_.entries()[entries_seen_].value.id(), Term(&draft_, entries_seen_));
  }
  const auto found = terms_.find(value.id());
  const bool is_visible =
      found != terms_.end() &&
      draft_.control().encloses(draft_[found->second].region, draft_.builder().region());
  return is_visible ? std::optional(found->second) : std::nullopt;
}

std::optional<Size> Measures::formula(const Element& element) {
  if (is_float(element.value.dtype())) return std::nullopt;
  if (const auto number = folder().compute(element, surely)) return size_of_number(*number);
  // Nothing is required for the sake of a formula that turns out not to exist.
  SizeFolder trial(constants_);
  teach(trial);
  std::vector<Condition> needed;
  const std::optional<Number> number = trial.compute(element, [&](const Condition& condition) {
    needed.push_back(condition);
    return maybe(condition);
  });
  if (!number) return std::nullopt;
  for (const Condition& condition : needed) {
    draft_.require(condition,
                   "the model's arithmetic on sizes would round, wrap or divide by zero");
  }
  return size_of_number(*number);
}

Extent Measures::extent(const Element& element) {
  return extent_of(element, folder(), [&](int64_t input) {
    const Term term = draft_.inputs()[input];
    const auto found = inputs_.find(draft_[term].name);
    if (found == inputs_.end() || is_float(term.dtype())) return Extent();
    return Extent{found->second.least, shifted(found->second, -1).most};
  });
}

Extent Measures::extent(const Amount& amount) {
  if (const Size* size = amount.formula()) return {*size, *size};
  return extent(element_of(amount.term(draft_)));
}

Amounts Measures::amounts(const Site& site, Term list, std::string_view what) {
  const bool has_data = draft_.input_behind(list) != nullptr ||
                        (!draft_.control().found.empty() && !draft_.is_constant(list));
  if (!has_data) {
    const Shape sizes = site.known_integers(list, what);
    return {sizes.begin(), sizes.end()};
  }
  const Size count = list.elements();
  if (!count.is_fixed()) fail(what, " is ", list.type(), ", and needs a fixed number of elements");
  if (count.fixed() > kLongestList) fail(what, " is too long for a list: it is ", list.type());
  const Term flat = reshape(list, {count});
  Amounts amounts;
  for (int64_t i = 0; i < count.fixed(); ++i) {
    const std::optional<Size> size = formula({draft_[flat].value, {i}});
    amounts.push_back(size ? Amount(*size) : read(origin(onnx::element_of(flat, 0, i))));
  }
  return amounts;
}

/// A polynomial in sizes and in the elements that it cannot see through.
Size Measures::linear(const Element& element, int depth) {
  if (const auto number = folder().compute(element, surely)) return size_of_number(*number);
  if (const auto source = folder_.source_of(element)) return linear(*source, depth);
  const Value value = element.value;
  const auto operand = [&](size_t i) { return linear({value[i], element.position}, depth - 1); };
  if (depth > 0 && is_signed(value.dtype()) && size_of(value.dtype()) >= 4) {
    if (value.op() == Op::Add) return operand(0) + operand(1);
    if (value.op() == Op::Sub) return operand(0) - operand(1);
    if (value.op() == Op::Mul) return operand(0) * operand(1);
    if (value.op() == Op::Convert && is_integer(value[0].dtype())) return operand(0);
  }
  return Size::dim(cat('\0', value.id(), '[', join(element.position), ']'),
                   {-kMaxElements, kMaxElements});
}

std::optional<Size> Measures::difference(const Amount& a, const Amount& b) try {
  const auto of = [&](const Amount& x) {
    return x.formula() != nullptr ? *x.formula() : linear(element_of(x.term(draft_)), kDeepestSum);
  };
  const Size rest = of(a) - of(b);
  const bool has_data =
      std::ranges::any_of(rest.dims(), [](const auto& dim) { return dim.first[0] == '\0'; });
  return has_data ? std::nullopt : std::optional(rest);
} catch (const Error&) {
  return std::nullopt;  // It overflows.
}

/// The earliest element that has the same value, by views and by conversions that widen.
Element Measures::uncast(Element element) {
  for (;;) {
    const Value value = element.value;
    if (const std::optional<Element> source = folder().source_of(element)) {
      element = *source;
    } else if (value.op() == Op::Convert && is_signed(value.dtype()) &&
               !is_float(value[0].dtype()) && size_of(value[0].dtype()) < size_of(value.dtype())) {
      element.value = value[0];
    } else {
      return element;
    }
  }
}

/// The first term that has the element, so that all of its uses read it alike.
Measures::Source Measures::origin(Term scalar) {
  Source first{element_of(scalar), scalar, {}};
  for (std::optional<Element> element = first.element; element;) {
    if (const std::optional<Term> term = term_of(element->value)) first = {*element, *term, {}};
    element = folder().source_of(*element);
  }
  return first;
}

Term Measures::read(const Source& source) {
  const Shape& start = source.element.position;
  Shape stop = start;
  for (Size& size : stop) size += 1;
  return as_i64(as_scalar(slice(source.term, start, stop, Dims(start.size(), 1))));
}

/// The one element with data that this one is a formula of. `allowed` becomes what that may be.
std::optional<Element> Measures::step_back(const Element& element, Extent& allowed) {
  if (std::optional<Element> source = folder().source_of(element)) return source;
  const Value value = element.value;
  const Op op = value.op();
  const auto operand = [&](size_t i) { return Element{value[i], element.position}; };
  // Models let narrow dtypes wrap and round.
  if (size_of(value.dtype()) < 4) return std::nullopt;
  if (op == Op::Convert || op == Op::Floor || op == Op::Ceil || op == Op::Trunc) return operand(0);
  if (!is_integer(value.dtype())) return std::nullopt;
  if (op == Op::Select) {
    const Extent flag = extent(operand(0));
    if (flag.least != flag.most) return std::nullopt;
    return operand(flag.least == 1 ? 1 : 2);
  }
  const bool is_followed = op == Op::Add || op == Op::Sub || op == Op::Mul || op == Op::Div ||
                           op == Op::Minimum || op == Op::Maximum;
  if (!is_followed) return std::nullopt;
  const size_t other = is_commutative(op) && folder_.compute(operand(0), surely) ? 0 : 1;
  const std::optional<Number> number = folder_.compute(operand(other), surely);
  if (!number) return std::nullopt;
  const Size known = size_of_number(*number);
  if ((op == Op::Mul || op == Op::Div) && known.low() < 1) return std::nullopt;
  if (op == Op::Add || op == Op::Sub) {
    if (known.low() > kMaxElements || known.high() < -kMaxElements) return std::nullopt;
    allowed = shifted(allowed, op == Op::Add ? -known : known);
  } else {
    allowed = op == Op::Mul && known.is_fixed() ? divided(allowed, known.fixed()) : Extent();
  }
  return operand(1 - other);
}

/// The earliest element that can be measured in the scalar's place: it has a lower end, and an
/// upper one if a later element has.
Measures::Source Measures::deepest(Term scalar, Extent allowed) {
  Source best{element_of(scalar), scalar, allowed};
  bool has_most = false;
  std::optional<Element> element = best.element;
  for (int step = 0; element && step < kMostSteps; ++step) {
    const DType dtype = element->value.dtype();
    const std::optional<Term> term = term_of(element->value);
    if (term && !is_float(dtype) && dtype != DType::U64) {
      const Extent ends = narrowest(extent(*element), allowed);
      if (ends.least && (ends.most || !has_most)) {
        best = {*element, *term, allowed};
        has_most = ends.most.has_value();
      }
    }
    element = step_back(*element, allowed);
  }
  return best;
}

Size Measures::add(Term scalar, int64_t least, const std::optional<Size>& most) {
  const Term term = emit("measure", {scalar}, {{"min", Size(least)}, {"max", open_bound()}});
  const Size dim = draft_[term].value.get<SizeAttributes>().size;
  if (std::ranges::count(measured_, dim, &Measured::dim) == 0)
    measured_.push_back({term, dim, most ? std::optional(max(*most, least)) : most, scalar});
  return dim;
}

/// Once an element must not lie below a floor, a measure of its excess may read it as it is.
bool Measures::reuse_excess(const Element& element, const Size& least) {
  for (const Excess& excess : excesses_) {
    if (!(excess.element == uncast(element)) || !surely(least >= excess.floor)) continue;
    Measured& measured = *std::ranges::find(measured_, excess.dim, &Measured::dim);
    if (draft_[measured.term].region != draft_.builder().region() ||
        excess.difference.id() > measured.term.id()) {
      continue;
    }
    measured.operand = excess.difference;
    learn(element, excess.dim + excess.floor);
    return true;
  }
  return false;
}

void Measures::find(const Source& source) {
  const auto& [element, term, allowed] = source;
  const Extent natural = extent(element), ends = narrowest(natural, allowed);
  const Size& least = *ends.least;
  if (reuse_excess(element, least)) return;
  Term scalar = read(source);
  // Where no `--bound` could help, the run's message must be another one.
  const bool is_limited = allowed.most && ends.most != natural.most;
  const Size offset = least.low() >= 0 ? 0 : least;
  if (is_limited || (offset != 0 && ends.least != natural.least)) {
    scalar = checked(scalar, least, is_limited ? *ends.most + 1 : kMaxElements);
  }
  const Extent range = shifted(ends, -offset);
  const int64_t low = std::clamp<int64_t>(range.least->low(), 0, kMaxElements - 1);
  learn(element, add(offset == 0 ? scalar : scalar - offset, low, range.most) + offset);
}

Size Measures::size(const Amount& amount, const Extent& allowed) {
  if (const Size* size = amount.formula()) return *size;
  const Term scalar = amount.term(draft_);
  const Element element = element_of(scalar);
  if (const std::optional<Size> size = formula(element)) return *size;
  find(deepest(scalar, allowed));
  if (const std::optional<Size> size = formula(element)) return *size;
  find({element, scalar, allowed});
  return *formula(element);
}

Size Measures::at_least(const Amount& amount, const Size& floor) {
  if (const Size* size = amount.formula()) return max(*size, floor);
  const Term scalar = amount.term(draft_);
  if (const std::optional<Size> size = formula(element_of(scalar))) return max(*size, floor);
  const Extent natural = extent(amount);
  if (natural.least) return max(size(amount, natural), floor);
  const auto less_floor = [&](Term x) { return floor == 0 ? x : x - floor; };
  const Term difference = less_floor(scalar);
  const Size dim = add(less_floor(maximum(scalar, floor)), 0, shifted(natural, -floor).most);
  excesses_.push_back({uncast(element_of(scalar)), floor, dim, difference});
  return dim + floor;
}

Size Measures::count(Term scalar, const std::optional<Size>& most) {
  const Element element = element_of(scalar);
  if (const std::optional<Size> size = formula(element)) return *size;
  return add(scalar, 0, narrowest(extent(element), {0, most}).most);
}

Amounts amounts(const Site& site, size_t input) {
  const Term list = site[input];
  if (!is_integer(list.dtype()) && list.elements() != 0) {
    fail(label_of(site, input), " needs integers, not ", list.dtype());
  }
  return measures(site).amounts(site, list, label_of(site, input));
}

std::optional<Amounts> amounts(const Site& site, size_t input, std::string_view attribute) {
  if (site.has_input(input) && !site.has(attribute)) return amounts(site, input);
  const std::optional<Shape> sizes = site.input_or_attribute(input, attribute);
  return sizes ? std::optional(Amounts(sizes->begin(), sizes->end())) : std::nullopt;
}

Amount single_amount(const Site& site, size_t input) {
  const Amounts list = amounts(site, input);
  if (list.size() != 1) fail(label_of(site, input), " needs one element, not ", list.size());
  return list[0];
}

Shape sizes_of(const Site& site, const Amounts& amounts, const Extent& allowed) {
  Shape sizes;
  for (const Amount& amount : amounts)
    sizes.push_back(checked_size(measures(site).size(amount, allowed)));
  return sizes;
}

}  // namespace detc::onnx
