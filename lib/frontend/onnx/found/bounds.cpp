#include "frontend/onnx/found/bounds.h"

#include "frontend/json/nodes/bounds.h"
#include "frontend/onnx/draft/document.h"
#include "frontend/ops/call.h"
#include "support/printable.h"

namespace detc::onnx {
namespace {

/// Of branches in branches, or of loops in loops.
constexpr int kDeepest = 8;

/// The flag, as a shell takes it.
std::string bound_flag(const std::string& value, const std::string& most) {
  return "--bound " + shell_word(cat(value, '=', most));
}

bool takes_max(const Draft::Entry& entry) {
  return entry.op != nullptr &&
         std::ranges::count(entry.op->attributes, "max", &AttributeSpec::name) > 0;
}

/// The largest value of `dim` at which `size` may be at most `most`. It is below the dimension's
/// range if there is none, and nothing if that range's end is one. The other dimensions count from
/// `floor` up.
std::optional<int64_t> solved(const Size& size, const std::string& dim, int64_t most,
                              int64_t floor) {
  const Formula formula = size.formula();
  DimChoices dims{{}, size.dims()};
  const DimRange range = dims.ranges.at(dim);
  for (auto& [name, other] : dims.ranges) {
    other.low = std::max(other.low, floor);
    other.high = std::max(other.high, other.low + 1);
  }
  const auto passes_from = [&](int64_t first) {
    dims.ranges[dim] = {first, std::max(range.high, first + 1)};
    try {
      return Size::of(formula, dims).low() > most;
    } catch (const Error&) {
      return true;  // It overflows.
    }
  };
  int64_t fits = range.low - 1, passes = std::min(range.high, kMaxElements);
  if (!passes_from(passes)) return std::nullopt;
  while (passes - fits > 1) {
    const int64_t middle = fits + (passes - fits) / 2;
    (passes_from(middle) ? passes : fits) = middle;
  }
  return fits;
}

void collect_open_labels(const Json& graph, std::vector<std::string>& labels) {
  for (const Json& node : *graph.find("nodes")->as<Json::List>()) {
    if (*node.find("op")->as<std::string>() == "measure" && node.find("max") == nullptr)
      labels.push_back(*node.find("label")->as<std::string>());
  }
}

}  // namespace

Bounds::Bounds(Draft& draft, const Measures& measures, NamedTerms values)
    : draft_(draft), values_(std::move(values)) {
  for (const auto& [dim, origin] : draft.origins()) {
    const Term first(&draft, origin.term.id() - draft[origin.term].place);
    if (takes_max(draft[first]) && draft.control().homes.at(dim) == draft[first].region)
      finders_.try_emplace(dim, Finder{first});
  }
  // The others are the conditions of branches and the like, whose nodes are complete.
  std::erase_if(finders_, [&](const auto& finder) {
    return draft[finder.second.term].op->name == "measure" &&
           std::ranges::count(measures.measured(), draft.control().size_of(finder.first),
                              &Measures::Measured::dim) == 0;
  });
  choose_labels();
  std::vector<Claim> loose;
  for (const auto& [flag, most] : draft.bounds()) {
    if (most < 1 || most > kMaxElements)
      fail("--bound ", quote(flag), " is ", most, ", and must be from 1 to 2^40");
    bool is_label = false;
    for (const auto& [dim, finder] : finders_) {
      if (finder.label != flag) continue;
      is_label = true;
      limit(draft.control().size_of(dim), most, {flag, most, finder.term});
    }
    if (is_label || draft.used_bounds().contains(flag)) continue;
    for (const Claim& claim : claims_of(flag, most)) {
      if (!limit(claim.term.size(claim.axis), most, claim)) loose.push_back(claim);
    }
  }
  for (const Claim& claim : loose) enforce(claim);
  revise_nodes(measures);
}

Dims Bounds::found_axes(Term term) const { return detc::found_axes(draft_[term].value); }

std::string Bounds::flag_for(const std::string& name, Term term, int64_t axis) const {
  return found_axes(term).size() == 1 ? name : cat(name, '.', axis);
}

/// A dimension goes by the first value that has it for an axis, or else by the node that found it.
void Bounds::choose_labels() {
  std::set<std::string> taken;
  for (const auto& [name, term] : values_) {
    for (const int64_t axis : found_axes(term)) {
      const std::string dim = draft_.control().found_in(term.size(axis))[0];
      const auto finder = finders_.find(dim);
      if (finder == finders_.end() || !finder->second.label.empty()) continue;
      const std::string label = flag_for(name, term, axis);
      if (term.size(axis) == draft_.control().size_of(dim) && as_utf8(label) == label)
        taken.insert(finder->second.label = label);
    }
  }
  for (auto& [dim, finder] : finders_) {
    if (!finder.label.empty()) continue;
    const std::string stem = as_utf8(*draft_[finder.term].stem) + "/size";
    finder.label = stem;
    for (int number = 2; !taken.insert(finder.label).second; ++number)
      finder.label = cat(stem, '_', number);
  }
}

std::vector<Bounds::Claim> Bounds::claims_of(const std::string& flag, int64_t most) const {
  const auto is_value = [&](const std::string& name) {
    return std::ranges::count(values_, name, &NamedTerms::value_type::first) > 0;
  };
  const auto split = is_value(flag) ? std::nullopt : split_axis(flag);
  const std::string name = split && is_value(split->first) ? split->first : flag;
  std::set<std::string> known;
  std::vector<Claim> claims;
  std::optional<Term> named;
  for (const auto& [each, term] : values_) {
    const Dims axes = found_axes(term);
    if (!axes.empty()) known.insert(each);
    if (each != name) continue;
    named = term;
    if (name == flag && axes.size() > 1) {
      fail("--bound ", quote(flag), " is ambiguous: the axes ", join(axes), " depend on data",
           hint("name one, as in ", bound_flag(cat(name, '.', axes[0]), cat(most))));
    }
    for (const int64_t axis : axes) {
      if (name == flag || axis == split->second) claims.push_back({flag, most, term, axis});
    }
  }
  if (!claims.empty()) return claims;
  if (named && known.contains(name)) {
    fail("--bound: ", quote(name), " has no axis ", split->second, " that depends on data",
         hint("it has ", bound_flag(flag_for(name, *named, found_axes(*named)[0]), cat(most))));
  }
  if (!named) {
    fail("--bound: there is no value ", quote(flag),
         nearest_or_all(flag, known, "values whose sizes depend on data"));
  }
  const bool is_input = std::ranges::count(draft_.inputs(), named->id(), &Term::id) > 0;
  fail("--bound: no axis of ", quote(name), " depends on data",
       is_input ? hint("--range limits the values of an input, and --dim its sizes") : "");
}

/// Bounds the dimensions that a size grows with. True if it then cannot pass `most`.
bool Bounds::limit(const Size& size, int64_t most, const Claim& claim, int depth) {
  bool suffices = size.dims().size() == 1;
  for (const std::string& dim : draft_.control().found_in(size)) {
    // A product sets no limit while its other factor may be 0.
    std::optional<int64_t> end = solved(size, dim, most, 0);
    if (!end) end = solved(size, dim, most, 1);
    if (end && *end < size.dims().at(dim).low && depth == 0) {
      fail("--bound ", quote(claim.flag), " is ", most, ", and that size is at least ", size.low());
    }
    suffices = end && limit_dim(dim, *end, claim, depth) && suffices;
  }
  return suffices;
}

bool Bounds::limit_dim(const std::string& dim, int64_t most, const Claim& claim, int depth) {
  const auto found = finders_.find(dim);
  if (found == finders_.end()) {
    for (const Region& region : draft_.control().regions) {
      for (const DimFlow& flow : region.flows) {
        if (flow.dim == dim && !region.is_loop() && depth < kDeepest)
          limit(flow.next, most, claim, depth + 1);
      }
    }
    return false;
  }
  // A run that passes a bound advises the label's flag, so that one overrules the others.
  Finder& finder = found->second;
  const bool is_direct = claim.flag == finder.label;
  if (finder.claim && is_direct != finder.is_direct &&
      (is_direct ? most > finder.most : finder.most > most)) {
    const std::string& loser = is_direct ? finder.claim->flag : claim.flag;
    overruled_.insert(loser);
    warnings_.push_back(cat("--bound ", quote(finder.label), " overrules --bound ", quote(loser)));
    if (!is_direct) return true;
  } else if (finder.claim && finder.most <= most) {
    return true;
  }
  finder.claim = claim;
  finder.most = most;
  finder.is_direct = is_direct;
  return most >= 1;
}

/// Checks the size itself, where the bounds of its dimensions let it pass.
void Bounds::enforce(const Claim& claim) {
  if (overruled_.contains(claim.flag) || draft_[claim.term].region != kTopLevel) return;
  const auto name = std::make_shared<const std::string>(claim.flag);
  draft_.set_source({name, name});
  draft_.require(claim.term.size(claim.axis) <= claim.most, "it passes its bound of ", claim.most,
                 hint("raise it with ", bound_flag(claim.flag, "N")));
}

void Bounds::revise_nodes(const Measures& measures) {
  for (const auto& [dim, finder] : finders_) {
    std::vector<Term> operands = draft_[finder.term].operands;
    AttributeValues attributes = draft_[finder.term].attributes;
    const auto measured = std::ranges::find(measures.measured(), draft_.control().size_of(dim),
                                            &Measures::Measured::dim);
    std::optional<Size> most;
    if (measured != measures.measured().end()) {
      most = measured->most;
      operands = {measured->operand};
      if (as_size(attributes.at("min")) == 0) attributes.erase("min");
    }
    attributes.erase("max");
    if (finder.claim) {
      const int64_t given = std::max<int64_t>(finder.most, 1);
      most = most ? min(*most, given) : given;
    }
    if (most) attributes["max"] = *most;
    attributes["label"] = finder.label;
    draft_.revise(finder.term, std::move(operands), std::move(attributes));
  }
}

void Bounds::check_complete(const Json& document) const {
  std::vector<std::string> labels;
  collect_open_labels(document, labels);
  if (const Json* functions = document.find("functions")) {
    for (const auto& [name, function] : *functions->as<Json::Object>())
      collect_open_labels(function, labels);
  }
  if (labels.empty()) return;
  std::vector<std::string> names, flags;
  for (const std::string& label : labels) {
    const auto finder =
        std::ranges::find(finders_, label, [](const auto& each) { return each.second.label; });
    // A value's axis means more to a user than a number that it is computed from.
    std::string name = label;
    for (const auto& [value, term] : values_) {
      const auto grows = [&](int64_t axis) {
        const Size& size = term.size(axis);
        return draft_.control().found_in(size) == std::vector{finder->first} &&
               solved(size, finder->first, kMaxElements >> 20, 1).has_value();
      };
      const Dims axes = found_axes(term);
      const auto axis = std::ranges::find_if(axes, grows);
      if (axis == axes.end()) continue;
      name = flag_for(value, term, *axis);
      break;
    }
    if (std::ranges::count(names, quote(name)) > 0) continue;
    names.push_back(quote(name));
    flags.push_back(bound_flag(name, "N"));
  }
  const bool is_one = names.size() == 1;
  fail(is_one ? "the size of " : "the sizes of ", join(names), is_one ? " depends" : " depend",
       " on data, and no bound follows from the graph",
       hint("give the largest size to expect with ", join(flags, " ")),
       hint("a bound on a later value that grows with it, such as an output, also does"));
}

}  // namespace detc::onnx
