#include "flags.h"

#include "messages/format.h"
#include "support/constant_inputs.h"
#include "support/error.h"

namespace detc::cli {
namespace {

/// NAME=N[,N...]
struct Assignment {
  std::string name;
  Dims sizes;
};

constexpr std::string_view kDots = "..";

bool is_range(std::string_view text) {
  const size_t equals = text.rfind('=');
  return equals != 0 && equals != text.npos && text.find(kDots, equals) != text.npos;
}

DimRange parse_range(std::string_view flag) {
  const std::string_view text = flag.substr(flag.rfind('=') + 1);
  const size_t dots = text.find(kDots);
  DimRange range;
  if (parse_number(text.substr(0, dots), range.low) && range.low >= 0 &&
      parse_number(text.substr(dots + kDots.size()), range.high) && range.high >= 0) {
    return range;
  }
  fail(
      "--dim ", quote(flag), ": a range is LOW..HIGH, two whole numbers from 0 up",
      text.find(',') != text.npos ? "\n  hint: a dimension has one range, or a list of sizes" : "");
}

Assignment parse_assignment(std::string_view text, const char* flag) {
  const size_t equals = text.rfind('=');
  if (equals == 0 || equals == text.npos) fail(flag, " takes NAME=N, not ", quote(text));
  Assignment assignment{std::string(text.substr(0, equals))};
  if (is_range(text)) {
    fail(flag, ' ', quote(text),
         ": only --dim of compile, eval and import takes a range; give one size");
  }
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

runner::InputFile parse_input_file(const std::string& flag, const runner::InputNames& names) {
  std::error_code unreadable;
  if (!runner::is_npy(flag) && std::filesystem::exists(flag, unreadable)) return {flag};
  for (size_t end = flag.rfind('='); end != flag.npos && end > 0; end = flag.rfind('=', end - 1)) {
    const std::string name = flag.substr(0, end);
    if (names.inputs.contains(name)) return {flag.substr(end + 1), name};
    refuse_constant_input(name, names.constants);
  }
  if (!runner::is_npy(flag)) return {flag};
  const size_t equals = flag.find('=');
  if (equals != flag.npos) return {flag.substr(equals + 1), flag.substr(0, equals)};
  fail("say which input ", quote(flag), " is, as in -i NAME=FILE.npy\n  its inputs are ",
       names_text({names.inputs.begin(), names.inputs.end()}));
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

DimRanges take_dim_ranges(std::vector<std::string>& flags) {
  DimRanges ranges;
  for (const std::string& flag : flags) {
    if (!is_range(flag)) continue;
    const std::string name = flag.substr(0, flag.rfind('='));
    const DimRange range = parse_range(flag);
    if (ranges.emplace(name, range).first->second != range) {
      fail("--dim gives ", quote(name), " several ranges, where it can have only one");
    }
  }
  std::erase_if(flags, is_range);
  return ranges;
}

DimValues parse_dims(const std::vector<std::string>& flags) {
  return parse_single_sizes(flags, "--dim");
}

driver::DimLists parse_dim_lists(const std::vector<std::string>& flags) {
  driver::DimLists choices;
  for (const std::string& flag : flags) {
    const auto [name, sizes] = parse_assignment(flag, "--dim");
    choices[name].insert(sizes.begin(), sizes.end());
  }
  return choices;
}

std::vector<DimValues> parse_variants(const std::vector<std::string>& flags) {
  std::vector<DimValues> variants;
  variants.reserve(flags.size());
  for (const std::string& flag : flags) {
    variants.push_back(parse_single_sizes(split_at_commas(flag), "--variant"));
  }
  return variants;
}

runner::InputOptions parse_inputs(const InputFlags& flags, const runner::InputNames& names) {
  runner::InputOptions options{.seed = flags.seed, .dims = parse_dims(flags.dims)};
  for (const std::string& flag : flags.files)
    options.files.push_back(parse_input_file(flag, names));
  return options;
}

runtime::ContextOptions parse_device(const DeviceFlags& flags) {
  runtime::ContextOptions options = runner::named_device(flags.device, flags.cpu_isa);
  options.threads = flags.threads;
  options.cuda_graph = !flags.no_cuda_graph;
  if (flags.max_turns) options.max_turns = *flags.max_turns;
  return options;
}

}  // namespace detc::cli
