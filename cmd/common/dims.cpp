#include "common/dims.h"

#include <algorithm>
#include <map>
#include <set>

#include "common/format.h"
#include "support/error.h"

namespace detc::cli {
namespace {

constexpr size_t kMaxVariants = 1024;

/// NAME=N[,N...]
struct Assignment {
  std::string name;
  Dims sizes;
};

Assignment parse_assignment(std::string_view text, const char* flag) {
  const size_t equals = text.rfind('=');
  if (equals == 0 || equals == text.npos) fail(flag, " takes NAME=N, not ", quote(text));
  Assignment assignment{std::string(text.substr(0, equals))};
  for (const std::string_view digits : split_at_commas(text.substr(equals + 1))) {
    int64_t& size = assignment.sizes.emplace_back();
    if (!parse_number(digits, size) || size < 0) {
      fail(flag, ' ', quote(text), ": a size is a whole number from 0 up, not ", quote(digits));
    }
  }
  return assignment;
}

template <class Texts>
DimValues parse_single_sizes(const Texts& texts, const char* flag) {
  DimValues dims;
  for (const auto& text : texts) {
    const auto [name, sizes] = parse_assignment(text, flag);
    if (sizes.size() > 1 || dims.emplace(name, sizes[0]).first->second != sizes[0]) {
      fail(flag, " gives ", quote(name), " several sizes, where it can have only one");
    }
  }
  return dims;
}

void check_variant_count(size_t count) {
  if (count > kMaxVariants) fail("a bundle can have at most ", kMaxVariants, " variants");
}

std::vector<DimValues> combinations(const std::vector<std::string>& dim_flags) {
  std::map<std::string, std::set<int64_t>> choices;
  for (const std::string& flag : dim_flags) {
    const auto [name, sizes] = parse_assignment(flag, "--dim");
    choices[name].insert(sizes.begin(), sizes.end());
  }
  std::vector<DimValues> all = {{}};
  for (const auto& [name, sizes] : choices) {
    check_variant_count(all.size() * sizes.size());
    std::vector<DimValues> longer;
    for (const DimValues& start : all) {
      for (const int64_t size : sizes) longer.emplace_back(start).emplace(name, size);
    }
    all = std::move(longer);
  }
  return all;
}

}  // namespace

std::vector<std::string_view> split_at_commas(std::string_view text) {
  std::vector<std::string_view> parts;
  for (size_t comma = text.find(','); comma != text.npos; comma = text.find(',')) {
    parts.push_back(text.substr(0, comma));
    text.remove_prefix(comma + 1);
  }
  parts.push_back(text);
  return parts;
}

DimValues parse_dims(const std::vector<std::string>& flags) {
  return parse_single_sizes(flags, "--dim");
}

std::vector<DimValues> parse_variants(const std::vector<std::string>& dim_flags,
                                      const std::vector<std::string>& variant_flags) {
  std::vector<DimValues> variants;
  if (!dim_flags.empty() || variant_flags.empty()) variants = combinations(dim_flags);
  for (const std::string& flag : variant_flags) {
    variants.push_back(parse_single_sizes(split_at_commas(flag), "--variant"));
  }
  check_variant_count(variants.size());
  return variants;
}

std::string dims_text(const DimValues& dims) {
  std::vector<std::string> parts;
  for (const auto& [name, size] : dims) {
    const std::string quoted = quote(name);
    parts.push_back(cat(quoted == cat('"', name, '"') ? name : quoted, '=', size));
  }
  return parts.empty() ? "no named dimensions" : join(parts);
}

std::vector<size_t> variants_with(const Manifest& manifest, const DimValues& dims) {
  std::vector<size_t> found;
  std::string listing;
  for (size_t i = 0; i < manifest.variants.size(); ++i) {
    if (std::ranges::includes(manifest.variants[i].dims, dims)) found.push_back(i);
    listing += cat("\n  it has  ", dims_text(manifest.variants[i].dims));
  }
  if (found.empty()) fail("the bundle has no variant with ", dims_text(dims), listing);
  return found;
}

}  // namespace detc::cli
