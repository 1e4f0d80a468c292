#include "backend/cpu/common/memory.h"
#include "backend/cpu/common/tiling.h"
#include "backend/cpu/scatter/scatter.h"
#include "backend/heroes/scatter.h"
#include "backend/llvm/x86_intrinsics.h"

namespace detc::cpu {
namespace {

constexpr int64_t kTasks = 2;
/// The updates that are sifted at a time, and those that one turn of the loop applies.
constexpr int64_t kChunk = 256, kGroup = 2;
/// A task with more slots than the second-level cache holds fetches each this many updates early.
constexpr int64_t kAhead = 16, kCacheBytesPerSlot = 16;

class SiftedScatter {
 public:
  SiftedScatter(Frame& frame, const OwnedSlots::Block& block, Pointer memory)
      : frame_(frame),
        shape_(frame.kernel()),
        combiner_(frame.kernel()),
        width_(current_target().cpu().vector_bytes / 4),
        slots_(frame, block, memory, frame.value(frame.task()), frame.value(shape_.rows), 0),
        rows_(frame.allocate(DType::U32, kChunk + width_ + kAhead)),
        terms_(frame.allocate(combiner_.wide(), kChunk + width_)) {}

  void emit() {
    for_each_tile(frame_, shape_.updates, kChunk, [&](const Index& first, const Size& size) {
      const Reg count = sift(first, size), grouped = count & -kGroup;
      const auto apply_group = [&](Reg start) {
        for (int64_t i = 0; i < kGroup; ++i) apply(start + i);
      };
      for_range(frame_.value(0), grouped, apply_group, kGroup);
      for_range(grouped, count, [&](Reg i) { apply(i); });
    });
    slots_.finish();
  }

 private:
  /// Lists the task's own updates among these, and returns how many they are.
  Reg sift(const Index& first, const Size& size) {
    const Variable count(frame_.value(0));
    for_each_tile(frame_, size, width_, [&](const Index& start, const Size& live) {
      const auto vector = [&](ScatterOperand operand) {
        const Kernel& kernel = frame_.kernel();
        const ExprId id = kernel.operands[size_t(operand)];
        const Position later(kernel.operands.size(), first + start + 2 * kChunk);
        for (const Expr* load : streams_along(kernel, {id}, int(operand))) {
          prefetch_at(frame_, load->parameter, load->index, later, width_);
        }
        const Position position(kernel.operands.size(), first + start + lanes(width_));
        return splat(Elements(frame_, position).limit_lanes(live)[id], width_);
      };
      const Reg slot = convert(vector(ScatterOperand::Slots), DType::U32);
      const Reg own = both((slot % kTasks == frame_.value(frame_.task(), DType::U32)) &
                               (slot < frame_.value(shape_.rows, DType::U32)),
                           frame_.holds({lanes(width_), live}));
      store(rows_ + count.get(), compress(slot / kTasks, own));
      store(terms_ + count.get(), compress(combiner_.term(vector(ScatterOperand::Updates)), own));
      count.set(count.get() + count_lanes(own));
    });
    return count.get();
  }

  void apply(Reg i) {
    const int64_t cached_rows = current_target().cpu().core_cache_bytes / kCacheBytesPerSlot;
    frame_.if_sizes(shape_.rows / kTasks > cached_rows,
                    [&] { prefetch_row(slots_, load(rows_ + i + kAhead)); });
    slots_.update(load(rows_ + i), [&](const Index&, const Size&) { return load(terms_ + i); });
  }

  Frame& frame_;
  const RowShape shape_;
  const Combiner combiner_;
  const int width_;
  const OwnedSlots slots_;
  const Pointer rows_, terms_;
};

}  // namespace

bool can_sift(const Kernel& kernel, const CpuMachine& machine) {
  const RowShape shape(kernel);
  return machine.compresses_lanes && shape.batches == 1 && shape.columns == 1 &&
         size_of(Combiner(kernel).wide()) == 4 && shape.rows.high() < INT32_MAX;
}

Condition sifting_pays(const Kernel& kernel) {
  constexpr int64_t kFewestSlots = 1 << 13, kFewestUpdates = 1 << 16;
  const RowShape shape(kernel);
  return min(shape.rows - kFewestSlots, shape.updates - max(kFewestUpdates, shape.rows)) >= 0;
}

Schedule schedule_sifted_scatter(const Kernel& kernel) {
  const RowShape shape(kernel);
  const OwnedSlots::Block block{
      .rows = ceil_div(shape.rows, kTasks), .updates = shape.updates, .row_step = kTasks};
  const Size bytes = OwnedSlots::bytes(kernel, block);
  const auto emit = [=](Frame& frame) {
    SiftedScatter(frame, block, frame.address(frame.workspace(), frame.task() * bytes)).emit();
  };
  return {"sifted_scatter", {{kTasks, emit}}, kTasks * bytes.high()};
}

}  // namespace detc::cpu
