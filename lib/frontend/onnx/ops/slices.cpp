#include "frontend/onnx/ops/slices.h"

#include "frontend/onnx/control/counters.h"
#include "frontend/onnx/draft/checked.h"
#include "frontend/onnx/found/measures.h"

namespace detc::onnx {
namespace {

/// A start or end of a slice, counted from the front. Models write huge numbers for "all the way".
Size from_front(const Size& place, const Size& size) {
  if (place.low() >= kMaxElements) return size;
  if (place.high() < -kMaxElements) return -1;
  return place + (place < 0).indicator() * size;
}

/// The elements of a slice. With a negative step, they are counted from the axis's end.
struct Span {
  Size start, stop;
  int64_t step;
};

Span span_of(Draft& draft, Size start, Size end, int64_t step, const Size& size) {
  if (step == 0) fail("a step is 0");
  const int64_t longest = std::clamp<int64_t>(size.high(), 1, kMaxElements);
  start = from_front(start, size);
  end = from_front(end, size);
  if (step > 0) {
    // Clamps would hide that x[i:i+1] has one row in each turn of a loop over x.
    if (start.low() >= 0 && surely(start <= end) && holds_in_each_turn(draft, size - end))
      return {start, end, std::min(step, longest)};
    start = clamp(start, 0, size);
    return {start, clamp(end, start, size), std::min(step, longest)};
  }
  start = clamp(start, 0, size - 1);
  return {size - 1 - start, size - 1 - clamp(end, -1, start), -std::max(step, -longest)};
}

constexpr int64_t kLongestStep = kMaxElements - 1;

/// What a Slice takes of one axis.
struct Cut {
  int64_t axis = 0;
  Amount start, end, step;

  /// Nothing if it differs from run to run.
  std::optional<int64_t> known_step() const {
    const Size* size = step.formula();
    return size != nullptr && size->is_fixed() ? std::optional(size->fixed()) : std::nullopt;
  }
};

/// Where data tells the axes, each axis has the cut that names it, or else is taken whole.
std::vector<Cut> cuts_of_all_axes(const Site& site, const std::vector<Cut>& listed,
                                  const Amounts& axes) {
  Draft& draft = site.draft();
  const int64_t rank = site[0].rank();
  const auto number = [&](int64_t value) { return scalar(draft, DType::I64, value); };
  std::vector<Cut> cuts;
  for (int64_t axis = 0; axis < rank; ++axis) {
    Term start = number(0), end = number(INT64_MAX), step = number(1), hits = number(0);
    for (size_t i = 0; i < listed.size(); ++i) {
      const Term given = checked(axes[i].term(draft), -rank, rank);
      const Term is_named = eq(given, axis) | eq(given, axis - rank);
      hits = hits + cast(is_named, DType::I64);
      start = select(is_named, listed[i].start.term(draft), start);
      end = select(is_named, listed[i].end.term(draft), end);
      step = select(is_named, listed[i].step.term(draft), step);
    }
    // No axis may be listed twice.
    cuts.push_back({axis, start * checked(hits, 0, 2), end, step});
  }
  return cuts;
}

std::vector<Cut> read_cuts(const Site& site) {
  const std::optional<Amounts> starts = amounts(site, 1, "starts");
  const std::optional<Amounts> ends = amounts(site, 2, "ends");
  if (!starts || !ends) fail("it needs starts and ends");
  const size_t count = starts->size();
  const Dims first = axis_range(0, std::ssize(*starts));
  const Amounts axes = amounts(site, 3, "axes").value_or(Amounts(first.begin(), first.end()));
  const Amounts steps = site.has_input(4) ? amounts(site, 4) : Amounts(count, Size(1));
  Dims known(axes.size());
  const bool axes_are_known = std::ranges::all_of(axes, &Amount::formula);
  if (axes_are_known) {
    for (size_t i = 0; i < axes.size(); ++i) known[i] = axes[i].formula()->fixed();
    known = checked_axes(known, site[0].rank());
  }
  if (ends->size() != count || axes.size() != count || steps.size() != count) {
    fail("its starts, ends, axes and steps differ in length");
  }
  std::vector<Cut> cuts;
  cuts.reserve(count);
  for (size_t i = 0; i < count; ++i) cuts.push_back({known[i], (*starts)[i], (*ends)[i], steps[i]});
  return axes_are_known ? cuts : cuts_of_all_axes(site, cuts, axes);
}

/// Measures the one end of a cut that depends on data, if the graph bounds it. Other nodes that use
/// that number then have the same dimension.
void measure_lone_end(Measures& measures, Cut& cut) {
  if (!cut.known_step() || (cut.start.formula() == nullptr) == (cut.end.formula() == nullptr))
    return;
  Amount& end = cut.start.formula() == nullptr ? cut.start : cut.end;
  const Extent extent = measures.extent(end);
  if (extent.least && extent.least->low() >= 0 && extent.most) end = measures.size(end);
}

/// x at `count` places from `first` on, which are `step` apart.
Term picked(Term x, int64_t axis, Term first, const Size& count, const Amount& step) {
  Draft& draft = x.draft();
  if (step.formula() == nullptr || *step.formula() != 1)
    return take(x, first + iota(draft, count) * step.term(draft), axis);
  const Shape sizes = with_entry(x.shape(), axis, count);
  // `dynamic_slice` does not read a start that cannot move, which would drop its checks.
  if (sizes == x.shape()) return take(x, first + iota(draft, count), axis);
  std::vector<Arg> args(x.rank() + 1, like(first, 0));
  args[0] = x;
  args[axis + 1] = first;
  return emit("dynamic_slice", args, {{"sizes", sizes}});
}

/// The distance from a cut's start to its end, if it is the same whatever the data.
std::optional<Size> reach_of(Measures& measures, const Cut& cut) {
  if (!cut.known_step()) return std::nullopt;
  const bool rises = *cut.known_step() > 0;
  const std::optional<Size> reach =
      rises ? measures.difference(cut.end, cut.start) : measures.difference(cut.start, cut.end);
  return reach && reach->low() >= 0 ? reach : std::nullopt;
}

/// The start stays on the device, and at most the length is measured.
Term cut_by_data(Measures& measures, Term x, const Cut& cut) {
  Draft& draft = x.draft();
  const Size& size = x.size(cut.axis);
  const int64_t step =
      cut.known_step() ? std::clamp(*cut.known_step(), -kLongestStep, kLongestStep) : 1;
  if (step == 0) fail("a step is 0");
  const std::optional<Size> reach = reach_of(measures, cut);
  const auto [least, most] = measures.extent(cut.start);
  if (reach && step > 0 && least && least->low() >= 0 && most && surely(*most + *reach <= size)) {
    const Term first = checked(cut.start.term(draft), 0, size - *reach + 1);
    return picked(x, cut.axis, first, ceil_div(*reach, step), Size(step));
  }

  const Term steps = cut.known_step() ? scalar(draft, DType::I64, step)
                                      : clamp(cut.step.term(draft), -kLongestStep, kLongestStep);
  const auto by_direction = [&](const Arg& rising, const Arg& falling) -> Arg {
    if (cut.known_step()) return step > 0 ? rising : falling;
    return select(gt(steps, 0), steps * 0 + rising, steps * 0 + falling);
  };
  const auto within = [&](const Amount& end, const Arg& low) {
    const Term place = end.term(draft);
    return clamp(select(lt(place, 0), place + size, place), low, by_direction(size, size - 1));
  };
  const Term first = within(cut.start, 0), end = within(cut.end, by_direction(0, -1));
  const Term span = maximum(by_direction(end - first, first - end), 0);
  const Term stride = checked(abs(steps), 1, kMaxElements);
  const bool is_dense = cut.known_step() && std::abs(step) == 1;
  // A falling cut that starts before the axis still takes its first element.
  const Size longest = reach ? min(size, step > 0 ? *reach : max(*reach, 1)) : size;
  const Size count = measures.count(is_dense ? span : (span + stride - 1) / stride,
                                    ceil_div(longest, std::abs(step)));
  return picked(x, cut.axis, first, count, cut.known_step() ? Amount(Size(step)) : steps);
}

}  // namespace

Outputs lower_slice(const Site& site) {
  Term x = site[0];
  std::vector<Cut> by_data;
  Shape start(x.rank(), 0), stop = x.shape();
  Dims step(x.rank(), 1), backwards;
  for (Cut& cut : read_cuts(site)) {
    // A step that follows from ranges alone is not worth a measure.
    if (const Size* size = cut.step.formula();
        size && site.draft().control().found_in(*size).empty())
      cut.step = Size(size->fixed());
    measure_lone_end(measures(site), cut);
    if (!cut.known_step() || cut.start.formula() == nullptr || cut.end.formula() == nullptr) {
      by_data.push_back(cut);
      continue;
    }
    const int64_t given = *cut.known_step();
    const Span span =
        span_of(site.draft(), *cut.start.formula(), *cut.end.formula(), given, x.size(cut.axis));
    start[cut.axis] = span.start;
    stop[cut.axis] = span.stop;
    step[cut.axis] = span.step;
    if (given < 0) backwards.push_back(cut.axis);
  }
  x = slice(reverse(x, backwards), start, stop, step);
  for (const Cut& cut : by_data) x = cut_by_data(measures(site), x, cut);
  return x;
}

}  // namespace detc::onnx
