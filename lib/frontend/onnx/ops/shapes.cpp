#include "frontend/onnx/draft/checked.h"
#include "frontend/onnx/found/measures.h"
#include "frontend/onnx/ops/slices.h"
#include "frontend/onnx/ops/table.h"
#include "frontend/ops/call.h"

namespace detc::onnx {
namespace {

Outputs lower_shape(const Site& site) {
  const Shape& shape = site[0].shape();
  const int64_t rank = site[0].rank();
  const auto end = [&](std::string_view name, int64_t fallback) {
    const int64_t given = site.has(name) ? site.get<int64_t>(name) : fallback;
    return std::clamp<int64_t>(given < 0 ? given + rank : given, 0, rank);
  };
  const int64_t first = end("start", 0);
  return size_list(site.draft(), pick(shape, axis_range(first, std::max(first, end("end", rank)))));
}

/// Puts sizes in place of the 0 and the -1 that the data in a Reshape's shape may hold.
void resolve_wildcards(const Site& site, Amounts& shape) {
  const Term x = site[0];
  std::vector<Term> sizes;
  Term others = scalar(site.draft(), DType::I64, 1), open = like(others, 0);
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    Term size = shape[axis].term(site.draft());
    if (!site.flag("allowzero") && axis < x.rank()) size = select(eq(size, 0), x.size(axis), size);
    others = others * maximum(size, 1);
    open = open + cast(eq(size, -1), DType::I64);
    sizes.push_back(size);
  }
  // Several -1 stay, and fail as negative sizes.
  const Term rest = select(eq(open, 1), x.elements() / maximum(others, 1), -1);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis].formula() == nullptr)
      shape[axis] = select(eq(sizes[axis], -1), rest, sizes[axis]);
  }
}

/// The most that a size from data can be. An axis of x that is 0 counts as 1.
Size room_in_reshape(Term x, const Amounts& shape) {
  Size room = 1;
  for (const Size& size : x.shape()) room *= max(size, 1);
  for (const Amount& amount : shape) {
    const Size* size = amount.formula();
    if (size != nullptr && size->is_fixed() && size->fixed() > 1 && x.elements().low() > 0)
      room /= checked_size(*size);
  }
  return room;
}

Outputs lower_reshape(const Site& site) {
  const Term x = site[0];
  const Dims listed = site.integers("shape", Dims());
  Amounts given = site.has("shape") ? Amounts(listed.begin(), listed.end()) : amounts(site, 1);
  const bool is_resolved = std::ranges::any_of(given, [&](const Amount& amount) {
    return amount.formula() == nullptr &&
           measures(site).extent(amount).least.value_or(-1).low() < 0;
  });
  if (is_resolved) resolve_wildcards(site, given);
  const bool has_data = !std::ranges::all_of(given, &Amount::formula);
  Shape shape = sizes_of(site, given, {0, has_data ? room_in_reshape(x, given) : 0});
  for (int64_t axis = 0; axis < std::ssize(shape) && !site.flag("allowzero"); ++axis) {
    if (is_resolved && given[axis].formula() == nullptr) continue;
    Size& size = shape[axis];
    if (size == 0) size = x.size(axis);
    if (size.is_fixed() || size.low() > 0 || (axis < x.rank() && divides(size, x.size(axis))))
      continue;
    site.draft().require(size >= (axis < x.rank() ? min(x.size(axis), 1) : 1), "the size ", size,
                         " is 0, which in a Reshape stands for the input's size on that axis");
  }
  return reshape(x, shape);
}

Outputs lower_flatten(const Site& site) {
  const Term x = site[0];
  const int64_t axis = site.integer("axis", 1) == x.rank() ? x.rank() : site.axis(x.rank(), 1);
  const auto size = [&](int64_t first, int64_t last) {
    return product(pick(x.shape(), axis_range(first, last)));
  };
  return reshape(x, {size(0, axis), size(axis, x.rank())});
}

/// The rank cannot depend on data, so an axis that does is kept.
bool is_squeezed(Draft& draft, const Size& size) {
  if (draft.control().found_in(size).empty() || surely(same_size(size, 1)))
    return draft.decide(same_size(size, 1), "the rank of its result");
  draft.require(
      !same_size(size, 1),
      "an axis that depends on data has size 1, which would change the rank of the result",
      hint("give the Squeeze its axes"));
  return false;
}

Outputs lower_squeeze(const Site& site) {
  const Term x = site[0];
  const Dims axes = distinct_axes(site.listed_axes(1), x.rank());
  if (!all_equal_to(pick(x.shape(), axes), 1)) {
    require_equal(site.draft(), pick(x.shape(), axes), Shape(axes.size(), 1),
                  cat("the axes [", join(axes), "] of ", x.type(), " do not all have size 1"));
  }
  Shape shape = drop_axes(x.shape(), axes);
  if (axes.empty())
    std::erase_if(shape, [&](const Size& size) { return is_squeezed(site.draft(), size); });
  return reshape(x, shape);
}

Outputs lower_unsqueeze(const Site& site) {
  const std::optional<Shape> given = site.input_or_attribute(1, "axes");
  if (!given) fail("it has no axes");
  Dims axes = checked_axes(given->fixed(), site[0].rank() + std::ssize(*given));
  std::ranges::sort(axes);
  Shape shape = site[0].shape();
  for (int64_t axis : axes) shape.insert(shape.begin() + axis, 1);
  return reshape(site[0], shape);
}

Outputs lower_transpose(const Site& site) {
  Dims backwards = axis_range(0, site[0].rank());
  std::ranges::reverse(backwards);
  return transpose(site[0], site.integers("perm", backwards));
}

Shape equal_parts(const Site& site, const Size& size, int64_t count) {
  if (site.opset() < 18) {
    const std::string reason = cat(size, " elements do not split into ", count, " equal parts");
    Shape parts(count, evenly(site.draft(), size, count, reason));
    return parts;
  }
  const Size each = ceil_div(size, count);
  Shape parts;
  for (int64_t i = 0; i < count; ++i)
    parts.push_back(min((i + 1) * each, size) - min(i * each, size));
  return parts;
}

Outputs lower_split(const Site& site) {
  const Term x = site[0];
  const int64_t axis = site.axis(x.rank(), 0);
  const Size& size = x.size(axis);
  const auto count = static_cast<int64_t>(site.output_count());
  Shape sizes = sizes_of(site, amounts(site, 1, "split").value_or(Amounts()), {0, size});
  if (site.integer("num_outputs", count) != count)
    fail("\"num_outputs\" is not its number of outputs");
  if (sizes.empty() && count > 0) sizes = equal_parts(site, size, count);
  if (std::ssize(sizes) != count) fail("it has ", sizes.size(), " sizes for ", count, " outputs");
  std::vector<Term> parts;
  parts.reserve(count);
  Size start;
  for (const Size& length : sizes) {
    parts.push_back(slice_axis(x, axis, start, start + checked_size(length)));
    start += length;
  }
  site.draft().require(same_size(start, size), "its sizes add up to ", start, ", and the axis has ",
                       size);
  return parts;
}

bool may_be_one(const Size& size) { return maybe(same_size(size, 1)); }

/// Makes axis `axis` of x, and the size that an Expand wants there, agree. Unlike a range, a size
/// that depends on data stretches from 1.
void stretch(Term& x, int64_t axis, Size& wanted) {
  Draft& draft = x.draft();
  const Size own = x.size(axis);
  const bool has_data = !draft.control().found_in(own * wanted + own + wanted).empty();
  if (!has_data || own == wanted || own == 1 || wanted == 1) return;
  const auto is = [](const Size& a, const Size& b) { return same_size(a, b).indicator(); };
  draft.require(is(own, wanted) + is(own, 1) + is(wanted, 1) >= 1, "axis ", axis,
                " of its input does not expand to the size that it is given");
  if (!may_be_one(own)) {
    wanted = own;
    return;
  }
  if (may_be_one(wanted)) wanted = max(own, wanted) * min(min(own, wanted), 1);
  x = take(x, minimum(iota(draft, wanted), own - 1), axis);
}

Outputs lower_expand(const Site& site) {
  Term x = site[0];
  const Amounts given = amounts(site, 1);
  Shape shape;
  for (const Amount& amount : given) {
    const int64_t axis = std::ssize(shape) + x.rank() - std::ssize(given);
    if (axis >= 0 && amount.formula() == nullptr && !may_be_one(x.size(axis))) {
      // The data cannot change the axis, so it is only checked. The `select` keeps that check.
      const Size own = shape.emplace_back(x.size(axis));
      const Term wanted = amount.term(site.draft());
      x = select(eq(checked(select(eq(wanted, 1), own, wanted), own, own + 1), own), x, x);
      continue;
    }
    shape.push_back(sizes_of(site, {amount})[0]);
    if (axis >= 0) stretch(x, axis, shape.back());
  }
  check_shape(shape);
  return broadcast(x, site.draft().common_shape(x.shape(), shape));
}

Outputs lower_tile(const Site& site) {
  Term x = site[0];
  const Shape repeats = found_sizes(site, 1);
  if (std::ssize(repeats) != x.rank())
    fail("it needs a count of repeats for each axis of ", x.type());
  for (int64_t axis = 0; axis < std::ssize(repeats); ++axis) {
    if (repeats[axis] == 1) continue;
    const Shape shape = with_entry(x.shape(), axis, times(x.size(axis), repeats[axis]));
    if (x.size(axis) != 1) {
      const Size before = product(pick(shape, axis_range(0, axis)));
      const Size rest = flatten_from(x, axis).size(-1);
      x = reshape(broadcast(reshape(x, {before, 1, rest}), {before, repeats[axis], rest}), shape);
    }
    x = broadcast(x, shape);
  }
  return x;
}

/// Pads one axis with its own elements.
Term extended(Term x, int64_t axis, const Size& low, const Size& high, std::string_view mode) {
  if (low == 0 && high == 0) return x;
  const Size& size = x.size(axis);
  x.draft().require(size >= min(low + high, 1), "an empty axis has no elements to pad with");
  const Term places = iota(x.draft(), low + size + high) - low;
  if (mode == "edge") return take(x, clamp(places, 0, size - 1), axis);
  return take(
      x, mode == "wrap" ? modulo(places, like(places, size)) : mirrored(places, size, false), axis);
}

Term padding_value(const Site& site) {
  const bool has_value = site.has_input(2) && site[2].elements() != 0;
  return has_value ? as_scalar(site[2]) : like(site[0], site.real("value", 0));
}

/// Pads one axis by amounts that depend on data, of which only the sum is measured.
Term padded_by_data(const Site& site, Term x, int64_t axis, Term low, Term high,
                    std::string_view mode) {
  const Size& size = x.size(axis);
  const Amount total = measures(site).amounts(site, low + high + size, "a size")[0];
  const Term places = iota(site.draft(), measures(site).size(total)) - low;
  if (mode == "constant") {
    const Shape none(x.rank(), 0);
    return take(pad(x, padding_value(site), none, with_entry(none, axis, 1)),
                select(ge(places, 0) & lt(places, size), places, size), axis);
  }
  // Negative amounts crop first.
  const Term first = maximum(-low, 0);
  const Term kept = checked(size - first - maximum(-high, 0), min(places.size(0), 1), size + 1);
  const Term offsets = places - first;
  if (mode == "edge") return take(x, first + clamp(offsets, 0, kept - 1), axis);
  const Term period = maximum(mode == "wrap" ? kept : 2 * kept - 2, 1);
  const Term phase = modulo(offsets, period);
  return take(x, first + (mode == "wrap" ? phase : minimum(phase, period - phase)), axis);
}

Outputs lower_pad(const Site& site) {
  Term x = site[0];
  const Dims all = axis_range(0, x.rank());
  const Dims axes =
      site.has_input(3) ? checked_axes(site.known_integers(3).fixed(), x.rank()) : all;
  const Amounts pads = amounts(site, 1, "pads").value_or(Amounts());
  if (pads.size() != 2 * axes.size())
    fail("it needs ", 2 * axes.size(), " pads, not ", pads.size());
  const std::string_view mode = site.choice("mode", {"constant", "edge", "reflect", "wrap"});
  Shape low(x.rank(), 0), high(x.rank(), 0);
  for (size_t i = 0; i < axes.size(); ++i) {
    const Amount &before = pads[i], &after = pads[axes.size() + i];
    if (before.formula() != nullptr && after.formula() != nullptr) {
      low[axes[i]] = checked_size(*before.formula());
      high[axes[i]] = checked_size(*after.formula());
    } else {
      Draft& draft = site.draft();
      x = padded_by_data(site, x, axes[i], before.term(draft), after.term(draft), mode);
    }
  }
  if (mode == "constant") return pad(x, padding_value(site), low, high);
  const auto positive = [](const Size& n) { return max(n, 0); };
  for (int64_t axis : all) {
    x = slice_axis(x, axis, positive(-low[axis]), x.size(axis) - positive(-high[axis]));
    x = extended(x, axis, positive(low[axis]), positive(high[axis]), mode);
  }
  return x;
}

Outputs lower_center_crop_pad(const Site& site) {
  const Term x = site[0];
  const Dims axes = checked_axes(site.integers("axes", axis_range(0, x.rank())), x.rank());
  const Shape sizes = found_sizes(site, 1);
  if (sizes.size() != axes.size()) fail("it needs ", axes.size(), " sizes, not ", sizes.size());
  Shape low(x.rank(), 0), high(x.rank(), 0);
  for (size_t i = 0; i < axes.size(); ++i) {
    const Size growth = sizes[i] - x.size(axes[i]);
    low[axes[i]] = truncated_quotient(growth, 2);
    high[axes[i]] = growth - low[axes[i]];
  }
  return pad(x, 0, low, high);
}

int64_t block_size(const Site& site) {
  expect_rank(site[0], 4, 4, "the input");
  if (site.integer("blocksize") < 1) fail("\"blocksize\" must be at least 1");
  return site.integer("blocksize");
}

bool depth_is_innermost(const Site& site) { return site.choice("mode", {"DCR", "CRD"}) == "DCR"; }

Outputs lower_depth_to_space(const Site& site) {
  const int64_t b = block_size(site);
  const Term x = site[0];
  const Size &n = x.size(0), &h = x.size(2), &w = x.size(3);
  const Size c = x.size(1) / times(b, b);
  const Term blocks = depth_is_innermost(site)
                          ? transpose(reshape(x, {n, b, b, c, h, w}), {0, 3, 4, 1, 5, 2})
                          : transpose(reshape(x, {n, c, b, b, h, w}), {0, 1, 4, 2, 5, 3});
  return reshape(blocks, {n, c, h * b, w * b});
}

Outputs lower_space_to_depth(const Site& site) {
  const int64_t b = block_size(site);
  const Term x = site[0];
  const Size &n = x.size(0), &c = x.size(1);
  const Size h = x.size(2) / b, w = x.size(3) / b;
  const Dims perm = depth_is_innermost(site) ? Dims{0, 3, 5, 1, 2, 4} : Dims{0, 1, 3, 5, 2, 4};
  const Term blocks = transpose(reshape(x, {n, c, h, b, w, b}), perm);
  return reshape(blocks, {n, c * b * b, h, w});
}

}  // namespace

std::vector<OnnxOp> shape_ops() {
  return {
      {"Shape", 1, "start end", lower_shape},
      {"Size", 1, "",
       [](const Site& site) { return size_scalar(site.draft(), DType::I64, site[0].elements()); }},
      {"Reshape", 2, "allowzero", lower_reshape, {}, 1, "shape"},
      {"Flatten", 1, "axis", lower_flatten},
      {"Squeeze", 2, "axes", lower_squeeze, {1}},
      {"Unsqueeze", 2, "axes", lower_unsqueeze, {1}},
      {"Transpose", 1, "perm", lower_transpose},
      {"Concat", kAnyNumber, "axis",
       [](const Site& site) {
         return concat(site.tensors(),
                       site.opset() < 4 ? site.integer("axis", 1) : site.integer("axis"));
       }},
      {"Split", 2, "axis split num_outputs", lower_split},
      {"Slice", 5, "starts ends axes", lower_slice},
      {"Expand", 2, "", lower_expand},
      {"Tile", 2, "", lower_tile},
      {"Pad", 4, "mode pads value", lower_pad, {3}},
      {"CenterCropPad", 2, "axes", lower_center_crop_pad},
      {"DepthToSpace", 1, "blocksize mode", lower_depth_to_space},
      {"SpaceToDepth", 1, "blocksize mode", lower_space_to_depth},
  };
}

}  // namespace detc::onnx
