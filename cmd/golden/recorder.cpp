#include "golden/recorder.h"

#include <algorithm>
#include <cctype>

#include "support/element.h"
#include "support/safetensors.h"
#include "support/sha256.h"
#include "support/text.h"

namespace detc::cli {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kSamples = 8;

/// With samples spread evenly from the first element to the last.
GoldenOutput summarize(const Tensor& tensor) {
  const TensorType& type = tensor.type();
  GoldenOutput output{to_string(type), sha256_hex(tensor.bytes())};
  const int64_t count = std::min(type.elements(), kSamples);
  for (int64_t i = 0; i < count; ++i) {
    const int64_t element = i == 0 ? 0 : i * (type.elements() - 1) / (count - 1);
    output.samples.emplace_back(position_text(type.shape, element), text_at(tensor, element));
  }
  return output;
}

/// Percent-encodes ASCII punctuation, so that distinct names are distinct and harmless files.
std::string file_name_of(const std::string& name) {
  constexpr const char* kHex = "0123456789ABCDEF";
  std::string result;
  for (const unsigned char byte : name) {
    const bool plain = byte >= 0x80 || std::isalnum(byte) != 0 || byte == '-' || byte == '_';
    result += plain ? cat(static_cast<char>(byte)) : cat('%', kHex[byte / 16], kHex[byte % 16]);
  }
  return result;
}

/// The real path of the folder that holds `file`, which may itself be a link to anywhere.
fs::path folder_of(const fs::path& file) {
  return fs::weakly_canonical(fs::absolute(file).parent_path());
}

}  // namespace

Recorder::Recorder(const std::string& bundle, const DeviceFlags& device, fs::path golden)
    : bundle_(load_bundle(bundle)),
      context_(open_device(bundle_, device)),
      golden_(std::move(golden)) {}

std::string Recorder::relative(const fs::path& file) const {
  return (folder_of(file) / file.filename()).lexically_relative(folder_of(golden_)).string();
}

Recording Recorder::record(const std::string& name, const Request& request,
                           std::optional<uint64_t> seed) {
  std::vector<NamedTensor> outputs = bind_buffers(context_, request);
  context_.run();

  GoldenCase summary{name, context_.variant().dims, manifest().graph_hash,
                     manifest().weight_hashes};
  for (const auto& [input_name, input] : request.inputs) {
    if (input.file.empty()) summary.seed = seed;
    summary.inputs[input_name] = {to_string(input.tensor.type()), sha256_hex(input.tensor.bytes()),
                                  input.file.empty() ? "" : relative(input.file)};
  }
  for (const NamedTensor& output : outputs) summary.outputs[output.name] = summarize(output.tensor);
  return {std::move(summary), std::move(outputs)};
}

void Recorder::keep_tensors(Recording& recording) const {
  GoldenCase& summary = recording.summary;
  summary.tensors =
      cat(golden_.stem().string(), '.', file_name_of(summary.name), ".outputs.safetensors");
  write_safetensors(resolve(summary.tensors), recording.outputs);
}

}  // namespace detc::cli
