#include "driver/independence.h"

#include <algorithm>
#include <iomanip>
#include <set>
#include <sstream>

#include "driver/probe_edits.h"
#include "opt/independence/independence.h"
#include "support/contained_bugs.h"
#include "support/error.h"

namespace detc::driver {
namespace {

/// Past these, the work would be out of proportion to the compile's.
constexpr size_t kMostExamined = 64;
constexpr size_t kMostReadAlone = 8;

using Verdict = std::optional<Dependence>;

Verdict unseen(std::string node, std::string_view why) {
  return Dependence{{std::move(node), cat("the compiler cannot see through it: ", why)}};
}

/// The readers name a node as `/nodes/4 ("name")` in an error's origin, or else as `"name" (Op)` on
/// the second line of a list of problems. For a node in a function, the last line has its user.
Verdict refusal_of(const Error& error) {
  std::string why = error.what();
  std::string place = error.origin();
  std::string op;
  if (const size_t user = why.rfind(" of /nodes/"); user != std::string::npos)
    place = why.substr(user);
  if (const size_t name = place.find(" (\""); name != std::string::npos) {
    place.erase(0, name);
  } else if (const size_t line = why.find(":\n  "); line != std::string::npos) {
    place = why = why.substr(line + 4);
    const size_t open = why.find(" ("), close = why.find(')', open);
    if (close != std::string::npos) op = why.substr(open, close - open + 1);
    if (const size_t cause = why.find(": ", close); cause != std::string::npos) {
      why.erase(0, cause + 2);
    }
  } else {
    place.clear();
  }
  std::string node;
  std::istringstream(place.substr(std::min(place.find('"'), place.size()))) >> std::quoted(node);
  return unseen(node.empty() ? node : node + op,
                why.substr(0, std::min(why.find('\n'), why.find(". List its sizes"))));
}

/// What one reading of the source shows.
struct Probe {
  /// Set if the source cannot be read at these ranges.
  Verdict refusal;
  std::map<std::string, Verdict> verdicts;
  std::vector<Requirement> requirements;
  std::vector<InputSpec> inputs;
  FoundDims found;
};

/// Those that a run checks at its start, and on its way.
std::vector<Requirement> all_requirements(const Graph& graph) {
  std::vector<Requirement> all = graph.requirements;
  for (const Guard& guard : graph.control.guards) all.push_back(guard.requirement);
  return all;
}

/// A probe speaks only for the sizes at which it is the variant's graph.
Verdict why_not_for(const Probe& probe, const Graph& variant) {
  if (probe.refusal) return probe.refusal;
  DimChoices dims{variant.dims, all_ranges(variant)};
  for (const auto& [name, dim] : probe.found) dims.ranges.try_emplace(name, dim.range);
  std::set<Size, SizeOrder> own_requirements;
  for (const Requirement& own : all_requirements(variant)) {
    own_requirements.insert(Size::of(own.holds, dims));
  }
  for (const Requirement& requirement : probe.requirements) {
    const Size holds = Size::of(requirement.holds, dims);
    if (holds.low() >= 1 || own_requirements.contains(holds)) continue;
    return unseen(requirement.node, cat("with a range it needs ", requirement.holds));
  }
  const auto has_same_shape = [&](const InputSpec& ranged, const InputSpec& own) {
    Shape shape = ranged.type.shape;
    for (size_t i = 0; i < ranged.sizes.size(); ++i) shape[i] = Size::of(ranged.sizes[i], dims);
    return shape == type_of(own, variant.ranges).shape;
  };
  if (std::ranges::equal(probe.inputs, variant.inputs, has_same_shape)) return std::nullopt;
  return unseen("", "with a range the graph has other inputs");
}

/// Whatever goes wrong in `examine` is its verdict.
Verdict contained(const std::function<Verdict()>& examine) try {
  const ContainedBugs scope;
  return examine();
} catch (const Error& error) {
  return refusal_of(error);
} catch (const std::exception& error) {
  return unseen("", error.what());
}

class Examiner {
 public:
  Examiner(const SourceFile& source, const GraphOptions& options,
           const std::vector<Graph>& variants)
      : source_(source), options_(options) {
    for (const Graph& variant : variants) {
      for (const auto& [name, size] : variant.dims) {
        DimRange& span = spans_.try_emplace(name, DimRange{size, size}).first->second;
        span = {std::min(span.low, size), std::max(span.high, size)};
      }
    }
    if (spans_.empty()) return;
    edits_ = probe_edits(source, options.edits, variants.front().dims);
    limits_ = source.declared_dims();
  }

  std::map<std::string, Verdict> verdicts_of(const Graph& variant) {
    std::map<std::string, Verdict> verdicts;
    for (const auto& [name, range] : variant.ranges) {
      verdicts[name] = contained([&] { return find_dependence(variant, name); });
    }
    DimChoices own{variant.dims, variant.ranges};
    for (const auto& [name, leader] : edits_.followers) own.fixed.erase(name);
    DimChoices all = own;
    for (const auto& [name, size] : own.fixed) {
      const std::optional<DimRange> range = range_to_try(name);
      if (!range) {
        verdicts[name] = unseen("", "the graph allows only one size");
      } else if (all.ranges.size() == kMostExamined) {
        verdicts[name] = unseen("", "the graph has too many dimensions");
      } else {
        all = widened(all, name, *range);
      }
    }
    size_t read_alone = 0;
    for (const auto& [name, size] : own.fixed) {
      if (verdicts.contains(name)) continue;
      Verdict& verdict = verdicts[name] = examine(all, name, variant);
      // The fault may be another dimension's, or the proof may need the others' sizes.
      if (verdict && !verdict->is_mixing && read_alone++ < kMostReadAlone) {
        verdict = examine_alone(widened(own, name, all.ranges.at(name)), name, variant);
      }
    }
    for (const auto& [name, leader] : edits_.followers) {
      if (!variant.dims.contains(name) || !verdicts.contains(leader)) continue;
      verdicts[name] = verdicts.at(leader);
      if (verdicts[name]) verdicts[name]->mixes_batch.reset();
    }
    return verdicts;
  }

 private:
  static DimChoices widened(DimChoices dims, const std::string& name, DimRange range) {
    dims.fixed.erase(name);
    dims.ranges[name] = range;
    return dims;
  }

  /// From 1 to the largest size that is compiled, as far as the graph allows. A proof that left out
  /// the small sizes would miss a model that treats a lone slice differently.
  std::optional<DimRange> range_to_try(const std::string& name) const {
    const DimRange span = spans_.at(name);
    const auto limit = limits_.find(name);
    const bool is_limited = limit != limits_.end();
    const int64_t low =
        std::max(std::min<int64_t>(span.low, 1), is_limited ? limit->second.low : 0);
    int64_t high = std::max({span.high, low + 1, int64_t{2}});
    if (is_limited) high = std::min(high, limit->second.high);
    return low < high ? std::optional(DimRange{low, high}) : std::nullopt;
  }

  const Probe& probe(const DimChoices& dims) {
    const auto [entry, is_new] = probes_.try_emplace({dims.fixed, dims.ranges});
    Probe& probe = entry->second;
    if (!is_new) return probe;
    probe.refusal = contained([&] {
      const Graph graph = source_.load(dims, options_.precision, edits_.edits).graph;
      for (const auto& [name, range] : dims.ranges) {
        if (spans_.contains(name)) probe.verdicts[name] = find_dependence(graph, name);
      }
      probe.requirements = all_requirements(graph);
      probe.found = graph.control.found;
      probe.inputs = graph.inputs;
      return Verdict();
    });
    return probe;
  }

  Verdict examine(const DimChoices& dims, const std::string& name, const Graph& variant) {
    const Probe& found = probe(dims);
    return contained([&] {
      const Verdict obstacle = why_not_for(found, variant);
      return obstacle ? obstacle : found.verdicts.at(name);
    });
  }

  /// With the other dimensions as the variant has them. What fails once is not tried again.
  Verdict examine_alone(const DimChoices& dims, const std::string& name, const Graph& variant) {
    if (doubts_.contains(name)) return doubts_.at(name);
    Verdict verdict = examine(dims, name, variant);
    if (!verdict || verdict->is_mixing) return verdict;
    return doubts_[name] = verdict;
  }

  const SourceFile& source_;
  const GraphOptions& options_;
  /// The least and the largest size of each fixed dimension, over all variants.
  DimRanges spans_;
  DimRanges limits_;
  ProbeEdits edits_;
  std::map<std::pair<DimValues, DimRanges>, Probe> probes_;
  std::map<std::string, Verdict> doubts_;
};

/// An ONNX model's node is named as the model has it, with its op.
std::string node_text(const SourceFile& source, const std::string& value) {
  const auto node = source.onnx() != nullptr ? source.onnx()->node_of(value) : std::nullopt;
  return node ? cat(node->name, " (", node->op, ')') : value;
}

}  // namespace

std::vector<Independence> find_independence(const SourceFile& source, const GraphOptions& options,
                                            const std::vector<Graph>& variants, MessageSink& sink) {
  Examiner examiner(source, options, variants);
  std::vector<Independence> all;
  std::set<std::string> warned;
  for (const Graph& variant : variants) {
    Independence& independence = all.emplace_back();
    for (const auto& [name, verdict] : examiner.verdicts_of(variant)) {
      std::optional<Mixing>& mixing = independence[name];
      if (!verdict) continue;
      mixing = {node_text(source, verdict->first.node), verdict->first.reason};
      const bool has_several = variant.ranges.contains(name) || variant.dims.at(name) > 1;
      if (!verdict->mixes_batch || !has_several || !warned.insert(name).second) continue;
      sink.warn("a result depends on the rest of its batch: the node ",
                quote(node_text(source, verdict->mixes_batch->node)), " mixes the slices along ",
                quote(name), ", since ", verdict->mixes_batch->reason);
    }
  }
  return all;
}

}  // namespace detc::driver
