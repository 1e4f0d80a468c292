#include "runtime/sizes.h"

#include <algorithm>
#include <utility>

#include "support/error.h"

namespace detc::runtime {
namespace {

bool holds(const DimRange& range, int64_t size) { return range.low <= size && size <= range.high; }

}  // namespace

template <class Spec>
void Sizes::add_tensor(const Spec& spec) {
  for (size_t axis = 0; axis < spec.sizes.size(); ++axis) {
    const Formula& size = spec.sizes[axis];
    (is_found(*variant_, size) ? found_axes_ : given_axes_)
        .push_back({rooms_.size(), axis, formulas_.add(size), spec.type.shape[axis]});
  }
  rooms_.push_back(spec.type);
}

Sizes::Sizes(const Variant& variant, const DimValues& earlier)
    : variant_(&variant), dims_(variant.dims), formulas_(variant) {
  for (const auto& [name, range] : variant.ranges) {
    const auto kept = earlier.find(name);
    dims_[name] = kept != earlier.end() && holds(range, kept->second) ? kept->second : range.high;
    formulas_.sizes()[formulas_.dim(name)] = dims_[name];
  }
  for (const InputSpec& input : variant.inputs) add_tensor(input);
  for (const OutputSpec& output : variant.outputs) add_tensor(output);
  found_types_ = rooms_;
}

int64_t Sizes::get(std::string_view name) const {
  if (const auto given = dims_.find(name); given != dims_.end()) return given->second;
  if (variant_->found.contains(name)) return formulas_.sizes()[formulas_.dim(name)];
  std::vector<std::string> names;
  for (const auto& [known, size] : dims_) names.push_back(quote(known));
  fail("there is no dimension ", quote(name), ": the bundle has ",
       names.empty() ? "none" : join(names));
}

bool Sizes::set(std::string_view name, int64_t size) {
  if (const auto found = variant_->found.find(name); found != variant_->found.end()) {
    fail("dimension ", quote(name), " cannot be set: it is ", found->second.subject,
         ", which each run finds");
  }
  const int64_t present = get(name);
  if (size == present) {
    forget_found();
    return false;
  }
  const auto range = variant_->ranges.find(name);
  if (range == variant_->ranges.end()) {
    fail("dimension ", quote(name), " cannot have the size ", size, ": it is fixed at ", present,
         " in this variant; select another, or compile it as a range");
  }
  if (!holds(range->second, size)) {
    fail("dimension ", quote(name), " cannot have the size ", size, ": its range is ",
         range->second.low, "..", range->second.high);
  }
  forget_found();
  dims_.find(name)->second = formulas_.sizes()[formulas_.dim(name)] = size;
  settled_ = false;
  return true;
}

void Sizes::take_found(std::span<const int64_t> sizes) {
  if (variant_->found.empty()) return;
  settle();
  has_found_ = true;
  std::ranges::copy(sizes, formulas_.sizes().begin());
  for (const Axis& axis : found_axes_) found_types_[axis.slot].shape[axis.axis] = evaluate(axis);
}

void Sizes::forget_found() {
  if (!std::exchange(has_found_, false)) return;
  size_t dim = variant_->ranges.size();
  for (const auto& [name, found] : variant_->found) formulas_.sizes()[dim++] = found.range.high;
}

void Sizes::settle() {
  if (settled_) return;
  for (const Requirement& requirement : variant_->requirements) {
    if (requirement.holds.evaluate(dims_) == 0) fail(requirement_failure(requirement, dims_));
  }
  for (const Axis& axis : given_axes_) {
    found_types_[axis.slot].shape[axis.axis] = rooms_[axis.slot].shape[axis.axis] = evaluate(axis);
  }
  settled_ = true;
}

int64_t Sizes::evaluate(const Axis& axis) {
  const int64_t size = formulas_.evaluate(axis.formula);
  if (size < 0 || size > axis.bound) {
    fail("at ", formulas_.describe(axis.formula), ", axis ", axis.axis, " of ",
         describe_slot(*variant_, axis.slot), " has the size ", size,
         ", and the manifest allows 0 to ", axis.bound);
  }
  return size;
}

std::string Sizes::describe() const {
  std::vector<std::string> sizes;
  for (const auto& [name, range] : variant_->ranges) sizes.push_back(cat(name, '=', get(name)));
  return join(sizes);
}

std::string describe_slot(const Variant& variant, size_t slot) {
  const size_t inputs = variant.inputs.size();
  return slot < inputs ? cat("input ", quote(variant.inputs[slot].name))
                       : cat("output ", quote(variant.outputs[slot - inputs].name));
}

}  // namespace detc::runtime
