#include "machine/counters.h"

#include <algorithm>
#include <cstdio>

#include "fault.h"

namespace cudasim {

void Counters::Global::count(std::span<const uint64_t> addresses, uint32_t access_bytes) {
  if (addresses.empty()) return;
  uint64_t touched[kLanes];
  uint64_t* end = std::transform(addresses.begin(), addresses.end(), touched,
                                 [](uint64_t address) { return address / 32; });
  std::sort(touched, end);
  ++requests;
  sectors += std::unique(touched, end) - touched;
  bytes += addresses.size() * access_bytes;
}

// A request is served 128 bytes at a time: 8-byte accesses by half warps, 16-byte ones by
// quarters. Each part takes as many passes as its busiest bank has distinct words.
void Counters::Shared::count(const uint64_t (&addresses)[kLanes], Mask lanes,
                             uint32_t access_bytes) {
  if (lanes == 0) return;
  ++requests;
  const uint32_t unit = std::max(access_bytes, 4U);
  const int part = static_cast<int>(128 / unit);
  for (int first = 0; first < kLanes; first += part) {
    uint64_t seen[kLanes][kLanes];
    int depth[kLanes] = {};
    for (int lane = first; lane < first + part; ++lane) {
      if ((lanes >> lane & 1) == 0) continue;
      const uint64_t word = addresses[lane] / unit;
      const uint64_t bank = word & (part - 1);
      uint64_t* end = seen[bank] + depth[bank];
      if (std::find(seen[bank], end, word) == end) seen[bank][depth[bank]++] = word;
    }
    bank_conflicts += std::max(*std::max_element(depth, depth + part), 1) - 1;
  }
}

bool write_counters(const std::map<std::string, Counters>& kernels, const std::string& path) {
  std::string json = "{";
  for (const auto& [name, c] : kernels) {
    const std::pair<const char*, uint64_t> fields[] = {
        {"launches", c.launches},
        {"blocks", c.blocks},
        {"warp_instructions", c.warp_instructions},
        {"barriers", c.barriers},
        {"matrix_products", c.matrix_products},
        {"global_read_requests", c.global_reads.requests},
        {"global_write_requests", c.global_writes.requests},
        {"sectors_read", c.global_reads.sectors},
        {"sectors_written", c.global_writes.sectors},
        {"bytes_read", c.global_reads.bytes},
        {"bytes_written", c.global_writes.bytes},
        {"shared_read_requests", c.shared_reads.requests},
        {"shared_write_requests", c.shared_writes.requests},
        {"shared_read_conflicts", c.shared_reads.bank_conflicts},
        {"shared_write_conflicts", c.shared_writes.bank_conflicts}};
    // A PTX identifier has no character that JSON escapes.
    json += text({json.size() > 1 ? "," : "", "\n  \"", name, "\": {"});
    for (const auto& [key, value] : fields) {
      json += text({json.ends_with('{') ? "" : ",", "\n    \"", key, "\": ", value});
    }
    json += "\n  }";
  }
  json += "\n}\n";
  std::FILE* file = std::fopen(path.c_str(), "w");
  if (file == nullptr) return false;
  const bool written = std::fputs(json.c_str(), file) >= 0;
  return std::fclose(file) == 0 && written;
}

}  // namespace cudasim
