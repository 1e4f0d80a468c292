#include "runtime/verify/range_ends.h"

#include <algorithm>
#include <functional>
#include <set>

#include "bundle/step_queries.h"
#include "support/error.h"

namespace detc {
namespace {

/// Past this many dimensions, the later ones move in step with the earlier.
constexpr size_t kMostFreeDims = 10;

class EndTrial {
 public:
  explicit EndTrial(const Variant& variant) : variant_(variant) {}

  void run(const Plan& plan) {
    for (const Requirement& requirement : variant_.requirements) {
      require_within(requirement.holds, {INT64_MIN, INT64_MAX}, nullptr);
    }
    for (const InputSpec& input : variant_.inputs) try_tensor(input, "input");
    for (const OutputSpec& output : variant_.outputs) try_tensor(output, "output");
    for (size_t index = 0; index < plan.launches.size(); ++index) {
      const Launch& launch = plan.launches[index];
      if (!launch.task_formula) continue;
      require_within(*launch.task_formula, {INT64_MIN, launch.tasks}, [&](int64_t tasks) {
        return cat("launch ", index, " (", quote(launch.kernel), ") has ", tasks,
                   " tasks, and the manifest allows ", launch.tasks);
      });
    }
    for_each_step<step::Loop>(plan.steps, [&](const step::Loop& loop) {
      const int64_t most = std::min(variant_.found.at(loop.turn).range.high, kMostTurns - 1) + 1;
      require_within(loop.count, {INT64_MIN, most}, [&](int64_t turns) {
        return cat("the loop ", quote(loop.node), " has ", turns,
                   " turns, and the manifest allows ", most);
      });
    });
  }

 private:
  template <class Spec>
  void try_tensor(const Spec& spec, const char* role) {
    for (size_t axis = 0; axis < spec.sizes.size(); ++axis) {
      const int64_t bound = spec.type.shape[axis];
      // The ends at which it is negative may be ones that no data leads to.
      const int64_t least = is_found(variant_, spec.sizes[axis]) ? INT64_MIN : 0;
      require_within(spec.sizes[axis], {least, bound}, [&](int64_t size) {
        return cat("axis ", axis, " of ", role, ' ', quote(spec.name), " has the size ", size,
                   ", and the manifest allows 0 to ", bound);
      });
    }
  }

  /// Whether `holds` at all ends of these dimensions.
  template <class Predicate>
  bool at_all_ends(const std::vector<std::string>& names, Predicate holds) const {
    DimValues sizes;
    for (size_t ends = 0; ends < size_t{1} << std::min(names.size(), kMostFreeDims); ++ends) {
      for (size_t place = 0; place < names.size(); ++place) {
        const auto found = variant_.found.find(names[place]);
        const DimRange& range =
            found != variant_.found.end() ? found->second.range : variant_.ranges.at(names[place]);
        sizes[names[place]] = ((ends >> (place % kMostFreeDims)) & 1) != 0 ? range.low : range.high;
      }
      if (!holds(sizes)) return false;
    }
    return true;
  }

  /// A formula's own dimensions are tried first, which is all that it takes unless its bound rests
  /// on the requirements. So the cost does not grow with the number of other dimensions.
  void require_within(const Formula& formula, const DimRange& allowed,
                      const std::function<std::string(int64_t)>& problem) {
    if (!tried_.emplace(formula.text(), allowed).second) return;
    const auto fits = [&](const DimValues& sizes) {
      const int64_t value = formula.evaluate(sizes);
      return allowed.low <= value && value <= allowed.high;
    };
    const auto fits_without_overflow = [&](const DimValues& sizes) {
      try {
        return fits(sizes);
      } catch (const Error&) {
        return false;
      }
    };
    std::vector<std::string> names = formula.names();
    if (at_all_ends(names, fits_without_overflow)) return;

    std::erase_if(names, [&](const std::string& name) { return variant_.ranges.contains(name); });
    for (const auto& [name, range] : variant_.ranges) names.push_back(name);
    at_all_ends(names, [&](const DimValues& sizes) {
      const auto is_met = [&](const Requirement& each) { return each.holds.evaluate(sizes) != 0; };
      if (!std::ranges::all_of(variant_.requirements, is_met) || fits(sizes)) return true;
      std::vector<std::string> named;
      named.reserve(sizes.size());
      for (const auto& [name, size] : sizes) named.push_back(cat(name, '=', size));
      fail(named.empty() ? "" : cat("at ", join(named), ", "), problem(formula.evaluate(sizes)));
    });
  }

  const Variant& variant_;
  std::set<std::pair<std::string_view, DimRange>> tried_;
};

}  // namespace

std::optional<std::string> fault_at_range_ends(const Variant& variant, const Plan& plan) try {
  EndTrial(variant).run(plan);
  return std::nullopt;
} catch (const Error& error) {
  return error.what();
}

}  // namespace detc
