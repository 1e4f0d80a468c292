#include "backend/cuda/scan/look_back.h"

#include "backend/cuda/common/vectors.h"
#include "backend/llvm/ptx_atomics.h"
#include "backend/llvm/ptx_intrinsics.h"

namespace detc::cuda {
namespace {

/// A word holds a total in its low half, and this once it does. One access moves both.
constexpr uint64_t kPresent = uint64_t{1} << 32;
constexpr int kWordBytes = 8, kWordsPerSector = kSectorBytes / kWordBytes;

}  // namespace

LookBack::LookBack(const Sweep& sweep, Size runs) : sweep_(sweep) {
  for (; runs.high() > 1; runs = ceil_div(runs, kChainRun)) {
    counts_.push_back(round_up(runs, kWordsPerSector));
  }
}

Size LookBack::start_of(int level) const {
  if (level == 0) return kWordsPerSector;
  return start_of(level - 1) + sweep_.shape().columns() * counts_[level - 1];
}

int64_t LookBack::workspace_bytes() const { return start_of(levels()).high() * kWordBytes; }

Pointer LookBack::word(Frame& frame, int level, const Index& row, const Index& number) const {
  return frame.address(frame.workspace().as(DType::U64),
                       row * counts_[level] + number + start_of(level));
}

Step LookBack::clear() const {
  constexpr int kWidth = kAccessBytes / kWordBytes;
  const Size vectors = start_of(levels()) / kWidth;
  const auto emit = [vectors](Frame& frame) {
    const Index vector = frame.task() * kThreads + frame.variable(thread_number(), kThreads);
    frame.only_if({vector, vectors}, [&] {
      store(frame.address(frame.workspace().as(DType::U64), vector * kWidth),
            splat(constant(DType::U64, 0), kWidth));
    });
  };
  return {ceil_div(vectors, kThreads), emit, kThreads};
}

Index LookBack::draw_ticket(Frame& frame, const Index& thread, const Size& blocks) const {
  const Pointer ticket = frame.allocate(DType::I32, 1);
  frame.only_if(equals(thread, 0), [&] {
    store(ticket,
          atomic_update(Op::Add, frame.workspace().as(DType::I32), constant(DType::I32, 1)));
  });
  block_barrier();
  return frame.variable(load(ticket), blocks);
}

void LookBack::publish(Frame& frame, int level, const Index& row, const Index& number,
                       Reg total) const {
  atomic_store(word(frame, level, row, number), convert(as_unsigned(total), DType::U64) | kPresent);
}

Pointer LookBack::collect(Frame& frame, const Index& thread, int level, const Index& row,
                          const Index& number) const {
  const Variable total(sweep_.neutral());
  if_then(frame.value(thread) < frame.value(number % kChainRun), [&] {
    const Pointer wanted = word(frame, level, row, number / kChainRun * kChainRun + thread);
    const Variable seen(atomic_load(wanted));
    while_loop([&] { return seen.get() < kPresent; }, [&] { seen.set(atomic_load(wanted)); });
    const DType bits = unsigned_of_size(size_of(sweep_.dtype()));
    total.set(bitcast(convert(seen.get(), bits), sweep_.dtype()));
  });
  const Pointer totals = frame.allocate(sweep_.dtype(), kThreads);
  store(frame.address(totals, thread), total.get());
  block_barrier();
  return totals;
}

Reg LookBack::chain(Frame& frame, Pointer totals, const Index& number) const {
  constexpr int kBatch = 32, kWidth = 4;
  const Variable running(sweep_.neutral());
  const Reg batches = frame.value((number % kChainRun + (kBatch - 1)) / kBatch);
  frame.loop(frame.value(0), batches, kThreads / kBatch, [&](const Index& batch) {
    for (int first = 0; first < kBatch; first += kWidth) {
      const Reg terms = load(frame.address(totals, batch * kBatch + first), kWidth);
      for (int i = 0; i < kWidth; ++i) running.set(sweep_.join(running.get(), lane(terms, i)));
    }
  });
  return running.get();
}

}  // namespace detc::cuda
