#include <doctest/doctest.h>

#include <cstdint>

#include "frontend/elementary/host.h"
#include "frontend/elementary/reference.h"
#include "frontend/elementary/samples.h"

namespace detc::math {
namespace {

template <class F>
uint64_t hash_of_samples(Op op) {
  uint64_t hash = 0;
  uint64_t index = 0;
  for (const Arguments<F>& sample : samples<F>(op, 50000)) {
    hash += hash_term(index++, canonical_bits(elementary(op, sample.a, sample.b)));
  }
  return hash;
}

// Users' golden files hold these bits. If a hash changes, mend the code and not the hash.
TEST_CASE("the results of numerics version 1 never change") {
  struct Pinned {
    Op op;
    uint64_t f32;
    uint64_t f64;
  };
  constexpr Pinned kPinned[] = {
      {Op::Rsqrt, 0xCB7AC150110D5D1C, 0x80DC7BBAA27B0143},
      {Op::Exp, 0x63CDA8DD715B30A2, 0x175DFB11E0B5720D},
      {Op::Expm1, 0x6EE1516F9586A874, 0x66E87C0F5AA31F66},
      {Op::Log, 0x3446F42730A03EA8, 0xC1C7836854288796},
      {Op::Log1p, 0x3F07EF5DE59DD0E1, 0x0F7AA057FB8095BD},
      {Op::Tanh, 0xA1A3B3D34030110C, 0x330F37A57D6583D9},
      {Op::Sigmoid, 0x143DC54E0B5E1DF5, 0x06C23E9DFE5BB4F5},
      {Op::Erf, 0x031C6BA7D0E1B5CF, 0xDA2674A5206F69AE},
      {Op::Sin, 0x2B650A01BE8FC9BD, 0xF28022B3705FA630},
      {Op::Cos, 0xD3893D39054BAB6F, 0x4FEF0F056A27444D},
      {Op::Pow, 0xC7FB1C92E222B409, 0xC013DA2B69C809A0},
      {Op::Rem, 0x7815B8BC7A8383A9, 0x50D4ECE3297CA67A},
  };
  for (const Pinned& pinned : kPinned) {
    INFO(to_string(pinned.op));
    CHECK(hash_of_samples<float>(pinned.op) == pinned.f32);
    CHECK(hash_of_samples<double>(pinned.op) == pinned.f64);
  }
}

}  // namespace
}  // namespace detc::math
