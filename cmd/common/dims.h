#pragma once

#include <string>
#include <vector>

#include "bundle/manifest.h"

namespace detc::cli {

std::vector<std::string_view> split_at_commas(std::string_view text);

/// The sizes that `--dim NAME=N` flags give.
DimValues parse_dims(const std::vector<std::string>& flags);

/// Each combination of the `--dim NAME=N,N` values, then each `--variant NAME=N,NAME=N`. With
/// neither flag, one variant that sets nothing.
std::vector<DimValues> parse_variants(const std::vector<std::string>& dim_flags,
                                      const std::vector<std::string>& variant_flags);

/// "batch=8, seq=128".
std::string dims_text(const DimValues& dims);

/// The places of the variants that have all of `dims`. Fails if there is none.
std::vector<size_t> variants_with(const Manifest& manifest, const DimValues& dims);

}  // namespace detc::cli
