#include "tensor/random_inputs.h"

#include <doctest/doctest.h>

#include <bit>
#include <cmath>
#include <map>

#include "support/error.h"
#include "tensor/element.h"
#include "tensor/philox.h"

namespace detc {
namespace {

constexpr uint64_t kSeed = 0x123456789;

Tensor draw(DType dtype, std::optional<ValueRange> range, int64_t count = 4000) {
  return random_input({"x", {dtype, {count}}, range}, kSeed);
}

uint64_t word(uint64_t index) { return philox_word(kSeed, fnv1a_64("x"), index); }
uint64_t word_pair(uint64_t index) { return word(2 * index) | word(2 * index + 1) << 32; }

std::map<long double, int> histogram(const Tensor& tensor) {
  std::map<long double, int> counts;
  for (int64_t i = 0; i < tensor.type().elements(); ++i) ++counts[value_at(tensor, i)];
  return counts;
}

TEST_CASE("FNV-1a gives its published answers") {
  CHECK(fnv1a_64("") == 0xcbf29ce484222325);
  CHECK(fnv1a_64("a") == 0xaf63dc4c8601ec8c);
  CHECK(fnv1a_64("foobar") == 0x85944171f73967e8);
}

TEST_CASE("random elements come from the words of the input's own stream") {
  const Tensor singles = draw(DType::F32, {}, 101);
  const Tensor doubles = draw(DType::F64, ValueRange{0, 1}, 101);
  const Tensor bytes = draw(DType::I8, ValueRange{-8, 8}, 101);
  const Tensor wide = draw(DType::U64, ValueRange{0, 0x1p64L}, 101);
  const Tensor wide_signed = draw(DType::I64, ValueRange{-0x1p63L, 0x1p63L}, 101);
  for (int i = 0; i < 101; ++i) {
    CHECK(value_at(singles, i) == (word(i) >> 8) * 0x1p-23L - 1);
    CHECK(value_at(doubles, i) == (word_pair(i) >> 11) * 0x1p-53L);
    CHECK(value_at(bytes, i) == int64_t(word_pair(i) >> 60) - 8);
    CHECK(wide.bits(i) == word_pair(i));
    CHECK(wide_signed.bits(i) == (word_pair(i) ^ 1ULL << 63));
  }
  CHECK(random_input({"y", singles.type()}, kSeed) != singles);
  CHECK(random_input({"x", singles.type()}, kSeed + 1) != singles);
}

TEST_CASE("every dtype fills its default range and stays inside it") {
  for (const DType dtype : kDTypes) {
    const auto counts = histogram(draw(dtype, {}));
    CAPTURE(to_string(dtype));
    if (is_float(dtype)) {
      CHECK(std::abs(counts.begin()->first + 0.995L) <= 0.005L);
      CHECK(counts.rbegin()->first > 0.99L);
      CHECK(counts.rbegin()->first < 1);
    } else {
      CHECK(counts.size() == 2);
      CHECK(std::abs(counts.at(0) - counts.at(1)) < 300);
    }
  }
}

TEST_CASE("a range of two values gives each half the time, and never its end") {
  const std::pair<DType, ValueRange> cases[] = {
      {DType::BF16, {256, 260}},           {DType::F16, {-2052, -2048}},
      {DType::F16, {0, 0x1p-23L}},         {DType::F32, {0x1p24L, 0x1p24L + 4}},
      {DType::I32, {-0.5L, 1.5L}},         {DType::U8, {254, 1000}},
      {DType::U64, {0x1p64L - 2, 0x1p64L}}};
  for (const auto& [dtype, range] : cases) {
    const auto counts = histogram(draw(dtype, range));
    CAPTURE(to_string(dtype));
    REQUIRE(counts.size() == 2);
    CHECK(counts.begin()->first >= range.low);
    CHECK(counts.rbegin()->first < range.high);
    CHECK(std::abs(counts.begin()->second - 2000) < 150);
  }
}

TEST_CASE("floats stay finite and inside ranges whose ends the dtype cannot hold") {
  for (const DType dtype : {DType::F16, DType::BF16, DType::F32, DType::F64}) {
    for (const ValueRange range :
         {ValueRange{0.7, 0.71}, ValueRange{-1.7e308, 1.7e308}, ValueRange{-INFINITY, INFINITY},
          ValueRange{1, std::nextafter(1.0, 2.0)}}) {
      const auto counts = histogram(draw(dtype, range, 500));
      CHECK(std::isfinite(counts.begin()->first));
      CHECK(counts.begin()->first >= range.low);
      CHECK(counts.rbegin()->first < range.high);
    }
  }
}

TEST_CASE("a range that holds no value of the dtype is refused") {
  CHECK_THROWS_WITH(draw(DType::BF16, ValueRange{257, 258}),
                    "cannot draw input \"x\": its range holds no bf16 value");
  CHECK_THROWS_AS(draw(DType::U8, ValueRange{-5, 0}), Error);
  CHECK_THROWS_AS(draw(DType::F16, ValueRange{1e5, 1e6}), Error);
}

}  // namespace
}  // namespace detc
