#include "backend/constants.h"

#include <fcntl.h>

#include "runtime/manifest.h"

namespace detc {

ConstantsFile::ConstantsFile(const std::filesystem::path& path)
    : file_(::open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666), path, "write") {}

std::map<NodeId, int64_t> ConstantsFile::add(const Program& program) {
  std::map<NodeId, int64_t> offsets;
  for (const Kernel& kernel : program.kernels) {
    for (const Parameter& parameter : kernel.parameters) {
      const Node& node = program.graph.nodes[parameter.node];
      if (node.op != Op::Constant || offsets.contains(parameter.node)) continue;
      offsets[parameter.node] = add(node.get<Tensor>());
    }
  }
  return offsets;
}

int64_t ConstantsFile::add(const Tensor& tensor) {
  const auto [entry, is_new] = offset_by_hash_.try_emplace(sha256_hex(tensor.bytes()), size_);
  if (is_new) {
    append(tensor.bytes());
    append(std::vector<std::byte>(round_up(size_, kBufferAlignment) - size_));
  }
  return entry->second;
}

void ConstantsFile::append(std::span<const std::byte> bytes) {
  file_.write(bytes);
  hash_.update(bytes);
  size_ += int64_t(bytes.size());
}

}  // namespace detc
