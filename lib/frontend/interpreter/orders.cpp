#include "frontend/interpreter/orders.h"

#include <algorithm>
#include <array>

#include "frontend/interpreter/arithmetic.h"
#include "frontend/ir/scalar.h"

namespace detc::interpreter {
namespace {

using Reduction = uint64_t (*)(Terms, Combine, DType);

Terms piece(Terms terms, size_t start, size_t length) {
  return terms.subspan(start, std::min(length, terms.size() - start));
}

/// Reduces each piece of `length` terms, and then the pieces' results.
uint64_t in_pieces(Reduction reduce, size_t length, Terms terms, Combine combine, DType dtype) {
  std::vector<uint64_t> results;
  for (size_t start = 0; start < terms.size(); start += length) {
    results.push_back(reduce(piece(terms, start, length), combine, dtype));
  }
  return reduce(results, combine, dtype);
}

}  // namespace

uint64_t chain(Terms terms, Combine combine, DType dtype) {
  if (terms.empty()) return identity_bits(combine, dtype);
  if (terms.size() > kChainRun) return in_pieces(chain, kChainRun, terms, combine, dtype);
  uint64_t total = convert_bits(terms[0], dtype, dtype);
  for (uint64_t term : terms.subspan(1)) total = apply(op_of(combine), dtype, total, term);
  return total;
}

uint64_t lanes(Terms terms, Combine combine, DType dtype) {
  if (terms.size() > kLaneBlock) return in_pieces(lanes, kLaneBlock, terms, combine, dtype);
  const Op op = op_of(combine);
  std::array<uint64_t, kLanes> lane{};
  lane.fill(identity_bits(combine, dtype));
  for (size_t i = 0; i < terms.size(); ++i) {
    lane[i % kLanes] = apply(op, dtype, lane[i % kLanes], terms[i]);
  }
  for (int64_t half = kLanes / 2; half > 0; half /= 2) {
    for (int64_t j = 0; j < half; ++j) lane[j] = apply(op, dtype, lane[j], lane[j + half]);
  }
  return lane[0];
}

std::vector<uint64_t> chain_prefixes(Terms terms, Combine combine, DType dtype) {
  if (terms.size() == 1) return {chain(terms, combine, dtype)};
  // The outermost chain's own terms each stand for `length` of `terms`.
  size_t length = 1;
  while (length * kChainRun < terms.size()) length *= kChainRun;
  std::vector<uint64_t> prefixes;
  for (size_t start = 0; start < terms.size(); start += length) {
    for (uint64_t local : chain_prefixes(piece(terms, start, length), combine, dtype)) {
      prefixes.push_back(start == 0 ? local
                                    : apply(op_of(combine), dtype, prefixes[start - 1], local));
    }
  }
  return prefixes;
}

}  // namespace detc::interpreter
