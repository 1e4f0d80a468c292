#include "backend/emit/philox.h"

#include <array>
#include <numeric>

#include "tensor/philox.h"
#include "tensor/tensor.h"

namespace detc {
namespace {

using Block = std::array<Reg, 4>;

Reg to_u32(Reg x) { return convert(x, DType::U32); }
Reg to_u64(Reg x) { return convert(x, DType::U64); }

/// The four words of block `number`, at the width of the widest argument.
Block run_block(const PhiloxStream& stream, Reg number) {
  // If a multiply takes the low halves of 64-bit lanes, words stay in such lanes throughout, with
  // anything in the high halves.
  const bool wide = current_target().features().multiplies_low_halves;
  const auto low = [&](Reg x) { return wide ? x : to_u32(x); };
  const auto high = [&](Reg x) { return low(x >> 32); };
  const auto times = [](Reg word, uint32_t factor) { return (to_u64(word) & UINT32_MAX) * factor; };

  Block words = {low(number), high(number), low(stream.subsequence), high(stream.subsequence)};
  Reg key_low = low(stream.key), key_high = high(stream.key);
  for (int round = 0; round < kPhiloxRounds; ++round) {
    const Reg left = times(words[0], kPhiloxMultipliers[0]);
    const Reg right = times(words[2], kPhiloxMultipliers[1]);
    words = {high(right) ^ (words[1] ^ key_low), low(right), high(left) ^ (words[3] ^ key_high),
             low(left)};
    key_low = key_low + kPhiloxKeySteps[0];
    key_high = key_high + kPhiloxKeySteps[1];
  }
  for (Reg& word : words) word = to_u32(word);
  return words;
}

/// The words of the lanes' blocks, block after block.
Reg interleaved(const Block& words) {
  const int blocks = words[0].width();
  std::vector<int> both(size_t{2} * blocks), order(size_t{4} * blocks);
  std::iota(both.begin(), both.end(), 0);
  for (int i = 0; i < 4 * blocks; ++i) order[i] = i % 4 * blocks + i / 4;
  return pick_lanes(pick_lanes(words[0], words[1], both), pick_lanes(words[2], words[3], both),
                    order);
}

/// Moves the words of the lanes' blocks down by `count`, which is below 4. `next` follows them.
Block shifted(const Block& words, const Block& next, Reg count) {
  const int blocks = words[0].width();
  std::vector<int> later(blocks);
  std::iota(later.begin(), later.end(), 1);
  std::vector<Reg> row(words.begin(), words.end());
  for (int i = 0; i < 3; ++i) row.push_back(pick_lanes(words[i], splat(next[i], blocks), later));
  for (const int step : {2, 1}) {
    const Reg moves = (count & step) != 0;
    for (int i = 0; i < 3 + step; ++i) row[i] = select(moves, row[i + step], row[i]);
  }
  return {row[0], row[1], row[2], row[3]};
}

}  // namespace

Reg philox_words(const PhiloxStream& stream, Reg skipped) {
  const Reg rest = (stream.offset & 3) + to_u64(skipped);
  const Block words = run_block(stream, (stream.offset >> 2) + (rest >> 2));
  const Reg odd = (to_u32(rest) & 1) != 0;
  return select((to_u32(rest) & 2) != 0, select(odd, words[3], words[2]),
                select(odd, words[1], words[0]));
}

Reg adjacent_philox_words(const PhiloxStream& stream, Reg blocks, Reg words, int width) {
  const int count = int(ceil_div(width, 4));
  const Reg rest = (to_u32(stream.offset) & 3) + to_u32(words);
  const Reg first = (stream.offset >> 2) + to_u64(blocks) + to_u64(rest >> 2);
  const Block aligned = run_block(stream, first + lane_numbers(DType::U64, count));
  const Variable result(interleaved(aligned));
  // The test is the same all along a stream, and folds away where the offset is known.
  if_then((rest & 3) != 0, [&] {
    result.set(interleaved(shifted(aligned, run_block(stream, first + count), rest)));
  });
  return sub_lanes(result.get(), 0, width);
}

}  // namespace detc
