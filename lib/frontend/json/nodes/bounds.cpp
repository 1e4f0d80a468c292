#include "frontend/json/nodes/bounds.h"

#include <algorithm>

#include "frontend/interface/interface.h"
#include "frontend/ir/axes.h"
#include "frontend/ops/call.h"
#include "frontend/ops/limits.h"
#include "support/printable.h"

namespace detc {
namespace {

std::string axis_subject(const std::string& value, int64_t axis) {
  return cat("axis ", axis, " of ", quote(value));
}

std::string node_subject(const std::string& name) { return cat("the node ", quote(name)); }

/// The bound of the flags that are not null, all of which were taken for one size.
template <class Flag>
std::optional<int64_t> agreed(const std::vector<Flag*>& flags) {
  const Flag* first = nullptr;
  for (const Flag* flag : flags) {
    if (flag == nullptr) continue;
    if (first == nullptr) first = flag;
    if (flag->second.most == first->second.most) continue;
    fail("--bound ", quote(first->first), " and --bound ", quote(flag->first),
         " give one size the bounds ", first->second.most, " and ", flag->second.most);
  }
  return first != nullptr ? std::optional(first->second.most) : std::nullopt;
}

/// A run in which `size` passes `most` fails before it uses the smaller shapes.
void shorten(std::vector<Value>& values, const Size& size, int64_t most) {
  for (Value& value : values) {
    Shape shape = value.shape();
    std::ranges::replace(shape, size, min(size, most));
    value = conform(value, shape);
  }
}

}  // namespace

std::optional<std::pair<std::string, int64_t>> split_axis(const std::string& name) {
  constexpr size_t kMostDigits = 9;
  const size_t dot = name.find_last_not_of("0123456789");
  if (dot == name.npos || name[dot] != '.') return std::nullopt;
  const std::string digits = name.substr(dot + 1);
  if (digits.empty() || digits.size() > kMostDigits) return std::nullopt;
  return std::pair(name.substr(0, dot), int64_t{std::stoi(digits)});
}

Dims found_axes(Value x) {
  Dims axes = axis_range(0, x.rank());
  const ControlFlow& control = x.builder().control();
  std::erase_if(axes, [&](int64_t axis) { return control.found_in(x.shape()[axis]).empty(); });
  return axes;
}

Bounds::Bounds(const std::map<std::string, int64_t>& flags) {
  for (const auto& [key, most] : flags) {
    if (most < 1 || most > kMaxElements) {
      fail("--bound ", quote(key), " is ", most, ", and must be from 1 to 2^40");
    }
    flags_[key].most = most;
  }
}

Bounds::Flags::value_type* Bounds::take(const std::string& key, std::string Flag::* role,
                                        const std::string& subject) {
  const auto found = flags_.find(key);
  if (found == flags_.end()) return nullptr;
  std::string& taken_for = found->second.*role;
  if (!taken_for.empty() && taken_for != subject) {
    fail("--bound ", quote(key), " is ambiguous: it may mean ", taken_for, " or ", subject);
  }
  taken_for = subject;
  return &*found;
}

std::optional<int64_t> Bounds::of_node(const std::vector<std::string>& names, const Label& label,
                                       const std::map<size_t, int64_t>& axes) {
  if (flags_.empty()) return std::nullopt;
  std::vector taken{take(names[0], &Flag::value, node_subject(names[0]))};
  for (const auto& [result, axis] : axes) {
    if (result >= names.size()) continue;
    const std::string subject = axis_subject(names[result], axis);
    taken.push_back(take(cat(names[result], '.', axis), &Flag::value, subject));
    if (result > 0) taken.push_back(take(names[result], &Flag::value, subject));
  }
  if (!label.text.empty()) {
    const std::string subject = cat("the size ", quote(label.text));
    taken.push_back(take(label.text, &Flag::label, subject));
    if (const auto split = split_axis(label.text); split && !label.is_value)
      taken.push_back(take(split->first, &Flag::label, subject));
  }
  return agreed(taken);
}

std::optional<int64_t> Bounds::of_axis(const std::string& value, int64_t axis, const Dims& open) {
  if (flags_.empty()) return std::nullopt;
  const bool is_open = has_axis(open, axis);
  if (is_open && open.size() > 1 && flags_.contains(value)) {
    fail("--bound ", quote(value), " is ambiguous: it may mean any of the axes ", join(open),
         hint("name one, as in --bound ",
              shell_quote(cat(value, '.', axis, '=', flags_.at(value).most))));
  }
  const std::string subject = axis_subject(value, axis);
  return agreed(std::vector{take(cat(value, '.', axis), &Flag::value, subject),
                            is_open ? take(value, &Flag::value, subject) : nullptr});
}

bool Bounds::is_taken(const std::string& key, Value x, const std::string& name) const {
  const auto found = flags_.find(key);
  if (found == flags_.end()) return false;
  const auto is_its_subject = [&](int64_t axis) {
    return found->second.value == axis_subject(name, axis);
  };
  return !found->second.label.empty() || found->second.value == node_subject(name) ||
         std::ranges::any_of(axis_range(0, x.rank()), is_its_subject);
}

void Bounds::tighten(const std::vector<std::string>& names, std::vector<Value>& results) {
  for (size_t i = 0; i < results.size() && !flags_.empty(); ++i) {
    const std::string& name = names[i];
    const Dims axes = found_axes(results[i]);
    const Dims open = is_taken(name, results[i], name) ? Dims() : axes;
    for (const int64_t axis : axes) {
      const std::string key = cat(name, '.', axis);
      if (is_taken(key, results[i], name)) continue;
      const std::optional<int64_t> most = of_axis(name, axis, open);
      const Size size = results[i].shape()[axis];
      if (!most || size.high() <= *most) continue;
      results[i].builder().require(size <= *most, [&] {
        return cat(axis_subject(name, axis), " passes its bound of ", *most,
                   hint("raise it with --bound ", shell_quote(key + "=N")));
      });
      shorten(results, size, *most);
    }
  }
}

void Bounds::excuse(const std::string& value) {
  for (auto flag = flags_.lower_bound(value);
       flag != flags_.end() && flag->first.starts_with(value); ++flag) {
    const std::string rest = flag->first.substr(value.size());
    const auto split = split_axis(rest);
    if (rest.empty() || rest[0] == '/' || (split && split->first.empty()))
      flag->second.is_excused = true;
  }
}

void Bounds::excuse_label(const std::string& label) {
  const auto split = split_axis(label);
  for (const std::string& key : {label, split ? split->first : label}) {
    if (const auto flag = flags_.find(key); flag != flags_.end()) flag->second.is_excused = true;
  }
}

void Bounds::finish(const FoundDims& found) const {
  for (const auto& [key, flag] : flags_) {
    if (flag.is_excused || !flag.value.empty() || !flag.label.empty()) continue;
    std::set<std::string> known;
    for (const auto& [name, dim] : found) {
      if (!dim.bound.empty()) known.insert(dim.bound);
    }
    fail("--bound: no size of ", quote(key), " depends on data",
         nearest_or_all(key, known, "sizes that do"));
  }
}

}  // namespace detc
