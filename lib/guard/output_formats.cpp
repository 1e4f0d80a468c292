#include "guard/output_formats.h"

#include <algorithm>
#include <regex>

#include "bundle/manifest.h"
#include "frontend/json/json.h"
#include "support/error.h"
#include "support/staging.h"
#include "tensor/safetensors.h"

namespace detc {
namespace {

namespace fs = std::filesystem;

constexpr size_t kNone = std::string_view::npos;

/// The start of `text`, after any byte order mark and spaces.
std::string_view opening(std::string_view text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  return text.substr(std::min(text.find_first_not_of(" \t\r\n"), text.size()), 8192);
}

/// Null unless `text` is a JSON object.
Json json_object(std::string_view text) try {
  const std::string_view start = opening(text);
  return start.starts_with('{') || start.starts_with('/') ? parse_json(text, "") : Json{};
} catch (const Error&) {
  return {};
}

/// Whether an object in the list `root[list]` has `name` as its `key`.
bool lists(const Json& root, std::string_view list, std::string_view key, const std::string& name) {
  const Json* member = root.find(list);
  const auto* entries = member != nullptr ? member->as<Json::List>() : nullptr;
  return entries != nullptr && std::ranges::any_of(*entries, [&](const Json& entry) {
           const Json* value = entry.find(key);
           const auto* text = value != nullptr ? value->as<std::string>() : nullptr;
           return text != nullptr && fs::path(*text).lexically_normal() == name;
         });
}

bool holds_only(const fs::path& file, const std::set<std::string>& names) try {
  const std::vector<std::string> held = SafetensorsFile(file).names();
  return !held.empty() && std::ranges::includes(names, held);
} catch (const Error&) {
  return false;
}

bool is_junit(std::string_view text) {
  return opening(text).starts_with('<') && opening(text).find("<testsuite") != kNone;
}

bool is_depfile(std::string_view text) {
  return text.starts_with('/') &&
         text.substr(0, text.find('\n')).find(cat('/', kManifestFile, ": ")) != kNone;
}

bool is_dump(std::string_view text) {
  return text.starts_with("%0 = ") || text.starts_with("# nodes") || text.starts_with("; ModuleID");
}

/// Any text is valid Markdown, so this rules out what says that it is something else.
bool is_markdown(const fs::path& file, std::string_view text) {
  const auto is_binary = [](unsigned char byte) {
    return byte < ' ' && std::string_view("\t\n\f\r\x1B").find(static_cast<char>(byte)) == kNone;
  };
  const std::string_view start = opening(text);
  if (std::ranges::any_of(start, is_binary) || json_object(text).as<Json::Object>() != nullptr ||
      start.starts_with("<?xml") || start.starts_with("#!") ||
      start.starts_with("version https://git-lfs") || is_depfile(text) || is_dump(text)) {
    return false;
  }
  // The ending of a temporary file, or of a CI system's summary, names no format.
  static const std::regex kOtherEnding(R"(\.(?!(md|mdx|txt|text|log|out|tmp)$)[a-z]{1,5})");
  return !std::regex_match(file.extension().string(), kOtherEnding) ||
         text.find("\n| Case | Result |") != kNone;
}

/// Searched and not parsed, so that a bundle that is damaged or of another format is still one.
std::string manifest_text(const fs::path& folder) {
  std::error_code unreadable;
  if (!fs::is_regular_file(folder / kManifestFile, unreadable)) return {};
  std::string text = read_file(folder / kManifestFile);
  const bool is_golden =
      text.find("\"graph_sha256\"") != kNone && text.find("\"graph_hash\"") == kNone;
  return text.find("\"numerics\"") == kNone || is_golden ? "" : text;
}

}  // namespace

std::string to_string(OutputFormat format) {
  switch (format) {
    case OutputFormat::Results: return "file of results";
    case OutputFormat::Graph: return "graph";
    case OutputFormat::GraphWeights: return "weights file of an imported graph";
    case OutputFormat::Golden: return "golden file";
    case OutputFormat::GoldenTensors: return "tensor file of a golden";
    case OutputFormat::Junit: return "JUnit report";
    case OutputFormat::Markdown: return "Markdown file";
    case OutputFormat::Depfile: return "depfile";
    case OutputFormat::Dump: return "dump";
  }
  DETC_UNREACHABLE();
}

bool has_format(const fs::path& file, OutputFormat format,
                const std::set<std::string>& result_names) {
  const MappedFile mapped(file);
  const std::string_view text = mapped.text();
  switch (format) {
    case OutputFormat::Results:
    case OutputFormat::GoldenTensors:
      return holds_only(file, result_names) ||
             (has_own_safetensors_header(text) && !file.native().ends_with(kGraphWeightsEnding));
    case OutputFormat::GraphWeights: return has_own_safetensors_header(text);
    case OutputFormat::Graph: {
      const Json root = json_object(text);
      return root.find("outputs") != nullptr &&
             (root.find("nodes") != nullptr || root.find("inputs") != nullptr ||
              root.find("constants") != nullptr);
    }
    case OutputFormat::Golden: return json_object(text).find("cases") != nullptr;
    case OutputFormat::Junit: return is_junit(text);
    case OutputFormat::Markdown: return is_markdown(file, text);
    case OutputFormat::Depfile: return is_depfile(text);
    case OutputFormat::Dump: return is_dump(text);
  }
  DETC_UNREACHABLE();
}

std::string companion_stem(const fs::path& owner) {
  return (owner.extension() == ".json" ? owner.stem() : owner.filename()).string();
}

bool can_have_companions(const fs::path& owner) {
  std::error_code absent;
  return !named_descriptor(owner) && !fs::is_character_file(owner, absent);
}

std::vector<fs::path> owners_of(const fs::path& file) {
  const std::string name = file.filename().string();
  if (!name.ends_with(kGraphWeightsEnding) && !name.ends_with(kGoldenTensorsEnding)) return {};
  std::vector<fs::path> owners;
  std::error_code unreadable;
  for (const fs::path& path : fs::directory_iterator(file.parent_path(), unreadable)) {
    try {
      if (!fs::is_regular_file(path, unreadable)) continue;
      const MappedFile mapped(path);
      const Json root = json_object(mapped.text());
      if (lists(root, "constants", "file", name) || lists(root, "cases", "tensors", name)) {
        owners.push_back(path);
      }
    } catch (const Error&) {
      continue;  // What cannot be read cannot be in use.
    }
  }
  std::ranges::sort(owners);
  return owners;
}

bool is_bundle(const fs::path& folder) { return !manifest_text(folder).empty(); }

bool is_file_of_bundle(const fs::path& file) {
  const std::string name = file.filename().string();
  if (name == kManifestFile) return is_bundle(file.parent_path());
  const fs::path ending = file.extension();
  return (name == kConstantsFile || ending == ".so" || ending == ".ptx" || ending == ".cubin") &&
         manifest_text(file.parent_path()).find(quote(name)) != kNone;
}

bool is_dump_name(const std::string& name) {
  static const std::regex kName(
      R"((variant\d+-)?\d\d-[a-z-]+\.txt|(sm_\d+[a-z]?|x86-64-v\d|aarch64)\.ll)");
  return std::regex_match(name, kName);
}

}  // namespace detc
