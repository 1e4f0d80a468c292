#include "frontend/onnx/open_translation.h"

#include <algorithm>

#include "frontend/ir/axes.h"
#include "frontend/onnx/walker.h"
#include "frontend/ops/limits.h"
#include "support/error.h"

namespace detc::onnx {
namespace {

/// Narrower ranges give simpler formulas, which may narrow the ranges again.
constexpr int kMostNarrowings = 2;
/// A higher end stays a requirement, so that the limits on tensors do not count it.
constexpr int64_t kHighestEnd = 1 << 20;
/// Stands in for a missing default. Models make special cases of 0, of 1 and of equal sizes.
constexpr int64_t kFirstLikely = 17;

/// The texts of the inputs' sizes: first those that flags give, and formulas last.
std::vector<std::string> size_texts(const AdaptedModel& adapted, const InterfaceEdits& edits) {
  std::vector<std::string> names, formulas;
  for (const bool from_flag : {true, false}) {
    for (const Port& port : adapted.model.body.inputs) {
      if (!port.shape || edits.shapes.contains(port.name) != from_flag) continue;
      for (const DeclaredSize& size : *port.shape) {
        const auto* text = std::get_if<std::string>(&size);
        if (text != nullptr)
          (names_in(*text) == std::vector{*text} ? names : formulas).push_back(*text);
      }
    }
  }
  return joined(std::move(names), formulas);
}

/// The dimensions that a text lacks. "batch-size" is one, unless "batch" or "size" is in use.
std::vector<std::string> names_lacking(const std::string& text, const SettledDims& dims) {
  std::vector<std::string> names = names_in(text);
  const bool has_known =
      std::erase_if(names, [&](const auto& name) { return dims.named(name); }) > 0;
  const bool is_hyphenated = text.find_first_of("+*/%( ") == std::string::npos;
  return is_hyphenated && !has_known ? std::vector{text} : names;
}

/// The range without the sizes at its ends that provably fail the requirement.
DimRange narrowed(const Formula& holds, const std::string& name, DimRange range) {
  const auto fails = [&](int64_t first, int64_t last) {
    const int64_t low = std::min(first, last), high = std::max(first, last);
    const DimChoices part =
        low == high ? DimChoices{{{name, low}}} : DimChoices{{}, {{name, {low, high}}}};
    try {
      return Size::of(holds, part) == 0;
    } catch (const Error&) {
      return false;  // It overflows.
    }
  };
  const auto first_kept = [&](int64_t end, int64_t kept) {
    if (!fails(end, end)) return end;
    for (int64_t dropped = end; std::abs(kept - dropped) > 1;) {
      const int64_t middle = (dropped + kept) / 2;
      (fails(end, middle) ? dropped : kept) = middle;
    }
    return kept;
  };
  range.low = first_kept(range.low, range.high);
  if (const int64_t end = first_kept(range.high, range.low); end <= kHighestEnd) range.high = end;
  return range;
}

/// The advice that suits a compile does not suit an import, which takes no lists.
std::string without_advice(std::string message, std::string_view replacement) {
  constexpr std::string_view kAdvice = ". List its sizes instead";
  for (size_t at = 0; (at = message.find(kAdvice, at)) != std::string::npos;) {
    message.replace(at, message.find('\n', at) - at, replacement);
  }
  return message;
}

std::string first_cause(const Error& error) {
  std::string text = without_advice(error.what(), "");
  if (text.starts_with(kImportFailure)) text.erase(0, kImportFailure.size());
  return text.substr(0, text.find('\n'));
}

class Opener {
 public:
  Opener(const AdaptedModel& adapted, const InterfaceEdits& edits, const DimChoices& given,
         const std::string& weights_file)
      : adapted_(adapted), edits_(edits), given_(given), weights_file_(weights_file) {
    DimChoices dims = given;
    SettledDims settled = adapted.settle(edits, dims);
    likely_ = given.fixed;
    for (const std::string& text : size_texts(adapted, edits)) {
      if (settled.size_of(text)) continue;
      for (const std::string& name : names_lacking(text, settled)) {
        likely_[name] = kFirstLikely + std::ssize(likely_);
        dims.ranges[name] = {0, kUnbounded};
      }
      settled = adapted.settle(edits, dims);
    }
  }

  Translation translate() const {
    try {
      return attempt({});
    } catch (const Error& error) {
      if (given_.fixed.empty()) throw for_import(error);
    }
    return with_fewest_fixed();
  }

 private:
  static Error for_import(const Error& error) {
    return {error.kind(), without_advice(error.what(), ". Give it one size with --dim NAME=N"),
            error.origin()};
  }

  static std::string fixed_warning(const std::string& name, int64_t size,
                                   const std::string& cause) {
    return cat("the dimension ", quote(name), " is fixed at ", size, " in the graph: ", cause);
  }

  Translation with_fewest_fixed() const try {
    DimValues fixed = given_.fixed;
    Translation best = attempt(fixed);
    std::vector<std::string> warnings;
    for (const auto& [name, size] : given_.fixed) {
      fixed.erase(name);
      try {
        best = attempt(fixed);
      } catch (const Error& error) {
        fixed[name] = size;
        warnings.push_back(fixed_warning(name, size, first_cause(error)));
      }
    }
    best.warnings.insert(best.warnings.end(), warnings.begin(), warnings.end());
    return best;
  } catch (const Error& error) {
    throw for_import(error);
  }

  /// With all other dimensions open.
  Translation attempt(const DimValues& fixed) const {
    Sizing sizing{{fixed, given_.ranges}, given_.fixed, likely_, true};
    for (const auto& [name, size] : likely_) {
      if (!fixed.contains(name)) sizing.dims.ranges[name] = {0, kUnbounded};
    }
    Translation best = onnx::translate(adapted_, edits_, sizing, {}, weights_file_);
    check_defaults(best.requirements);
    std::vector<std::string> warnings;
    for (int round = 0; round < kMostNarrowings; ++round) {
      const DimChoices before = sizing.dims;
      for (const Requirement& each : best.requirements) narrow(sizing, each, warnings);
      if (sizing.dims == before) break;
      try {
        best = onnx::translate(adapted_, edits_, sizing, {}, weights_file_);
      } catch (const Error&) {
        break;  // Bounded ranges may pass the limits together. The requirements say the same.
      }
      best.warnings.insert(best.warnings.end(), warnings.begin(), warnings.end());
    }
    return best;
  }

  static std::string cause_of(const Requirement& requirement) {
    return cat(requirement.node.empty() ? "" : quote(requirement.node) + ": ", requirement.reason);
  }

  void check_defaults(const std::vector<Requirement>& requirements) const {
    const auto has_default = [&](const std::string& name) { return given_.fixed.contains(name); };
    for (const Requirement& requirement : requirements) {
      if (std::ranges::all_of(requirement.holds.names(), has_default) &&
          requirement.holds.evaluate(given_.fixed) == 0) {
        fail(cause_of(requirement));
      }
    }
  }

  void narrow(Sizing& sizing, const Requirement& requirement,
              std::vector<std::string>& warnings) const {
    const std::vector<std::string> names = requirement.holds.names();
    if (names.size() != 1 || !likely_.contains(names[0])) return;
    const std::string& name = names[0];
    const auto found = sizing.dims.ranges.find(name);
    if (found == sizing.dims.ranges.end()) return;
    const DimRange range = found->second = narrowed(requirement.holds, name, found->second);
    sizing.likely[name] = std::clamp(sizing.likely[name], range.low, range.high);
    if (range.low < range.high) return;
    sizing.dims.ranges.erase(found);
    sizing.dims.fixed[name] = range.low;
    warnings.push_back(fixed_warning(name, range.low, cause_of(requirement)));
  }

  const AdaptedModel& adapted_;
  const InterfaceEdits& edits_;
  const DimChoices& given_;
  const std::string& weights_file_;
  /// For each dimension that was given no range.
  DimValues likely_;
};

}  // namespace

Translation translate_open(const AdaptedModel& adapted, const InterfaceEdits& edits,
                           const DimChoices& given, const std::string& weights_file) {
  return Opener(adapted, edits, given, weights_file).translate();
}

}  // namespace detc::onnx
