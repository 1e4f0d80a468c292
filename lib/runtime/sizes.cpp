#include "runtime/sizes.h"

#include "support/error.h"

namespace detc::runtime {
namespace {

bool holds(const DimRange& range, int64_t size) { return range.low <= size && size <= range.high; }

}  // namespace

template <class Spec>
void Sizes::add_tensor(const Spec& spec) {
  for (size_t axis = 0; axis < spec.sizes.size(); ++axis) {
    axes_.push_back({types_.size(), axis, formulas_.add(spec.sizes[axis]), spec.type.shape[axis]});
  }
  types_.push_back(spec.type);
}

Sizes::Sizes(const Variant& variant, const DimValues& earlier)
    : variant_(&variant), dims_(variant.dims) {
  for (const auto& [name, range] : variant.ranges) {
    const auto kept = earlier.find(name);
    dims_[name] = kept != earlier.end() && holds(range, kept->second) ? kept->second : range.high;
  }
  for (const InputSpec& input : variant.inputs) add_tensor(input);
  for (const OutputSpec& output : variant.outputs) add_tensor(output);
}

int64_t Sizes::get(std::string_view name) const {
  if (const auto found = dims_.find(name); found != dims_.end()) return found->second;
  std::vector<std::string> names;
  for (const auto& [known, size] : dims_) names.push_back(quote(known));
  fail("there is no dimension ", quote(name), ": the bundle has ",
       names.empty() ? "none" : join(names));
}

bool Sizes::set(std::string_view name, int64_t size) {
  const int64_t present = get(name);
  if (size == present) return false;
  const auto range = variant_->ranges.find(name);
  if (range == variant_->ranges.end()) {
    fail("dimension ", quote(name), " cannot have the size ", size, ": it is fixed at ", present,
         " in this variant; select another, or compile it as a range");
  }
  if (!holds(range->second, size)) {
    fail("dimension ", quote(name), " cannot have the size ", size, ": its range is ",
         range->second.low, "..", range->second.high);
  }
  dims_.find(name)->second = size;
  settled_ = false;
  return true;
}

const Requirement* Sizes::unmet() const {
  for (const Requirement& requirement : variant_->requirements) {
    if (requirement.holds.evaluate(dims_) == 0) return &requirement;
  }
  return nullptr;
}

void Sizes::settle() {
  if (settled_) return;
  if (const Requirement* requirement = unmet()) fail(requirement_failure(*requirement, dims_));
  formulas_.evaluate(dims_);
  for (const auto& [slot, axis, formula, bound] : axes_) {
    const int64_t size = formulas_[formula];
    if (size < 0 || size > bound) {
      fail("at ", describe(), ", axis ", axis, " of ", describe_slot(*variant_, slot),
           " has the size ", size, ", and the manifest allows 0 to ", bound);
    }
    types_[slot].shape[axis] = size;
  }
  settled_ = true;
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
