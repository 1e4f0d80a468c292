#include "backend/heroes/scatter.h"

#include "backend/emit/arithmetic.h"
#include "frontend/ir/axes.h"

// Where no grouping of terms can show, a block's updates go straight to the result. Otherwise each
// row has the totals of its current run, and a tally: 256 times the number of its record, plus its
// updates modulo 256. A row gets a record when its first run is full, so there is at most one for
// every 256 updates. The record counts the row's runs, and holds the totals of each upper level.
// In place, a row that gets no update is neither read nor written.
namespace detc {
namespace {

Reg as_index(Reg x) { return convert(x, DType::I64); }

/// The result's element for the update at `position`, if its starts are in bounds.
void if_placed(Frame& frame, const Position& position, const std::function<void(Reg)>& then) {
  const Kernel& kernel = frame.kernel();
  const Indexing& indexing = kernel.node.get<ScatterAttributes>().indexing;
  const Shape strides = strides_of(kernel.node.type.shape);
  Index followed;
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    if (indexing.follows[axis] >= 0)
      followed = followed + position[indexing.follows[axis]] * strides[axis];
  }
  Position vector;
  for (int64_t axis : indexing.index_axes) vector.push_back(position[axis]);
  Elements at(frame,
              Position(kernel.operands.size(), flatten(vector, kernel.operand_types[2].shape)));
  Reg place = frame.value(followed, DType::I64), inside;
  for (size_t j = 0; j < indexing.indexed.size(); ++j) {
    const Reg start = convert(at[kernel.operands[2 + j]], DType::U64);
    inside = both(inside, start < frame.value(max(indexing.limits[j] + 1, 0), DType::U64));
    place = place + as_index(start) * frame.value(strides[indexing.indexed[j]], DType::I64);
  }
  if_then(inside, [&] { then(place); });
}

}  // namespace

Reg read(Frame& frame, ScatterOperand operand, const Index& first, const Size& count) {
  const int width = width_for(count);
  Position position(size_t(operand) + 1);
  position.back() = first + lanes(width);
  Elements at = Elements(frame, position).limit_lanes(count);
  return splat(at[frame.kernel().operands[size_t(operand)]], width);
}

RowShape::RowShape(const Kernel& kernel)
    : batches(kernel.operand_types[0].shape[0]),
      rows(kernel.operand_types[0].shape[1]),
      columns(kernel.operand_types[0].shape[2]),
      updates(kernel.operand_types[1].shape[1]) {}

Combiner::Combiner(const Kernel& kernel)
    : combine_(kernel.node.get<ScatterAttributes>().combine),
      dtype_(kernel.node.type.dtype),
      wide_(replaces() ? dtype_ : compute_dtype(dtype_)) {}

bool Combiner::rounds() const {
  return is_float(dtype_) && (combine_ == Combine::Add || combine_ == Combine::Mul);
}

Reg Combiner::neutral() const {
  const Reg identity = constant_bits(wide_, identity_bits(combine_, wide_));
  return combine_ == Combine::Add ? -identity : identity;
}

Reg Combiner::join(Reg earlier, Reg later) const {
  return replaces() ? later : emit_elementwise(op_of(combine_), wide_, {earlier, later});
}

Reg Combiner::finish(Reg total) const {
  return replaces() ? total : canonical(convert(total, dtype_));
}

int upper_levels(int64_t updates) {
  return updates < kChainRun ? 0 : 1 + upper_levels(updates / kChainRun);
}

OwnedSlots::Layout OwnedSlots::layout_of(const Kernel& kernel, const Block& shape) {
  const Combiner combiner(kernel);
  if (!combiner.rounds()) return {};
  // The last piece of a row moves as a whole vector.
  const Size row_bytes = round_up(shape.columns, width_for(shape.columns % shape.vector_width)) *
                         size_of(combiner.wide());
  const int64_t updates = shape.updates.high();
  Layout layout{updates <= INT32_MAX ? DType::U32 : DType::U64, upper_levels(updates)};
  const int64_t counter_bytes = size_of(layout.counter);
  layout.level_stride = round_up(row_bytes, counter_bytes);
  if (shape.columns == 1) {  // Side by side, they cost one cache miss.
    layout.tallies = layout.level_stride;
    layout.total_stride = layout.tally_stride = 2 * layout.level_stride;
    layout.records = shape.rows * layout.total_stride;
  } else {
    layout.total_stride = layout.level_stride;
    layout.tallies = shape.rows * layout.total_stride;
    layout.tally_stride = counter_bytes;
    layout.records = round_up(layout.tallies + shape.rows * counter_bytes, kScratchAlignment);
  }
  layout.record_stride = (1 + layout.levels) * layout.level_stride;
  const Size records = min(shape.rows, shape.updates / kChainRun);
  layout.bytes = round_up(layout.records + records * layout.record_stride, kScratchAlignment);
  return layout;
}

Size OwnedSlots::bytes(const Kernel& kernel, const Block& shape) {
  return layout_of(kernel, shape).bytes;
}

OwnedSlots::OwnedSlots(Frame& frame, const Block& shape, Pointer memory, Reg first, Reg last,
                       Index column)
    : frame_(frame),
      shape_(shape),
      combiner_(frame.kernel()),
      layout_(layout_of(frame.kernel(), shape)),
      memory_(memory.as(DType::U8)),
      first_(as_index(first)),
      last_(as_index(last)),
      column_(std::move(column)),
      records_(constant(layout_.counter, 0)) {
  // LLVM would keep an empty loop over all rows.
  if (frame.kernel().in_place && !combiner_.rounds()) return;
  for_each_row([&](Reg row) {
    if (!frame.kernel().in_place) start_row(row);
    if (combiner_.rounds()) store(tally(row), constant(layout_.counter, 0));
  });
}

void OwnedSlots::start_row(Reg row) const {
  for_each_piece([&](const Index& at, const Size& count) {
    const Reg value = initial(row, at, count);
    if (!combiner_.rounds()) return write(row, at, count, value);
    store(frame_.address(totals(row), at), combiner_.term(value));
  });
}

void OwnedSlots::update(Reg row, const Index& source) const {
  update(row, [&](const Index& at, const Size& count) {
    return combiner_.term(read(frame_, ScatterOperand::Updates, source + at, count));
  });
}

void OwnedSlots::update(Reg row, const std::function<Reg(const Index&, const Size&)>& terms) const {
  if (combiner_.rounds() && frame_.kernel().in_place) {
    if_then(load(tally(row)) == 0, [&] { start_row(row); });
  }
  if (combiner_.rounds()) count_update(row);
  for_each_piece([&](const Index& at, const Size& count) {
    const Reg term = terms(at, count);
    if (combiner_.rounds()) {
      const Pointer total = frame_.address(totals(row), at);
      return store(total, combiner_.join(load(total, term.width()), term));
    }
    const Pointer place = frame_.address(frame_.parameter(0), element(row, at));
    const Reg old = load_some(frame_, place, count);
    write(row, at, count, combiner_.finish(combiner_.join(combiner_.term(old), term)));
  });
}

Pointer OwnedSlots::memory_of(Reg row) const {
  return combiner_.rounds() ? totals(row) : frame_.address(frame_.parameter(0), element(row, 0));
}

void OwnedSlots::finish() const {
  if (!combiner_.rounds()) return;
  for_each_row([&](Reg row) {
    if (!frame_.kernel().in_place) return finish_row(row);
    if_then(load(tally(row)) != 0, [&] { finish_row(row); });
  });
}

void OwnedSlots::finish_row(Reg row) const {
  const Reg count = load(tally(row));
  if (layout_.levels > 0) {
    if_rarely(count >= kChainRun, [&] {
      for (int i = 0; i < layout_.levels; ++i) carry(level(count / kChainRun, i), totals(row));
    });
  }
  for_each_piece([&](const Index& at, const Size& size) {
    const Reg total = load(frame_.address(totals(row), at), width_for(size));
    write(row, at, size, select(count == 0, initial(row, at, size), combiner_.finish(total)));
  });
}

void OwnedSlots::count_update(Reg row) const {
  const Reg before = load(tally(row));
  store(tally(row), before + 1);
  if (layout_.levels == 0) return;
  if_rarely((before + 1) % kChainRun == 0, [&] {
    const Variable record(before / kChainRun);
    if_then(record.get() == 0, [&] { record.set(open_record()); });
    store(tally(row), record.get() * kChainRun);
    close_run(row, record.get());
  });
}

Reg OwnedSlots::open_record() const {
  const Reg record = records_.get() + 1;
  records_.set(record);
  store(runs(record), constant(layout_.counter, 0));
  for_each_piece([&](const Index& at, const Size& count) {
    for (int i = 0; i < layout_.levels; ++i) {
      store(frame_.address(level(record, i), at), splat(combiner_.neutral(), width_for(count)));
    }
  });
  return record;
}

void OwnedSlots::close_run(Reg row, Reg record) const {
  const Reg closed = load(runs(record)) + 1;
  store(runs(record), closed);
  carry(totals(row), level(record, 0));
  int64_t period = 1;
  for (int i = 1; i < layout_.levels; ++i) {
    period *= kChainRun;
    if_rarely(closed % period == 0, [&] { carry(level(record, i - 1), level(record, i)); });
  }
}

// Joins one row of totals into another, and empties it. No combiner that rounds minds which of two
// terms is first.
void OwnedSlots::carry(Pointer from, Pointer to) const {
  for_each_piece([&](const Index& at, const Size& count) {
    const int width = width_for(count);
    const Pointer source = frame_.address(from, at), target = frame_.address(to, at);
    store(target, combiner_.join(load(target, width), load(source, width)));
    store(source, splat(combiner_.neutral(), width));
  });
}

void OwnedSlots::for_each_piece(const Piece& visit) const {
  const int64_t width = shape_.vector_width;
  const Size tail = shape_.columns % width;
  frame_.loop(shape_.columns / width, [&](const Index& piece) { visit(piece * width, width); });
  frame_.if_sizes(tail > 0, [&] { visit(shape_.columns - tail, tail); });
}

void OwnedSlots::for_each_row(const std::function<void(Reg)>& visit) const {
  for_range(constant(DType::I64, 0), (last_ - first_ + (shape_.row_step - 1)) / shape_.row_step,
            visit);
}

Index OwnedSlots::element(Reg row, const Index& column) const {
  const Size rows = frame_.kernel().node.type.elements() / shape_.row_length;
  return frame_.variable(first_ + as_index(row) * shape_.row_step, rows) * shape_.row_length +
         column_ + column;
}

Reg OwnedSlots::initial(Reg row, const Index& column, const Size& count) const {
  return read(frame_, ScatterOperand::Initial, element(row, column), count);
}

void OwnedSlots::write(Reg row, const Index& column, const Size& count, Reg value) const {
  store_some(frame_, frame_.address(frame_.parameter(0), element(row, column)), count, value);
}

Pointer OwnedSlots::item(const Size& offset, const Size& stride, Reg number) const {
  return frame_.address(memory_ + as_index(number) * frame_.value(stride, DType::I64), offset);
}

Pointer OwnedSlots::totals(Reg row) const {
  return item(0, layout_.total_stride, row).as(combiner_.wide());
}

Pointer OwnedSlots::tally(Reg row) const {
  return item(layout_.tallies, layout_.tally_stride, row).as(layout_.counter);
}

// Records are numbered from 1, and their count of runs comes first.
Pointer OwnedSlots::runs(Reg record) const {
  return item(layout_.records, layout_.record_stride, as_index(record) - 1).as(layout_.counter);
}

Pointer OwnedSlots::level(Reg record, int number) const {
  return frame_.address(runs(record).as(DType::U8), (1 + number) * layout_.level_stride)
      .as(combiner_.wide());
}

Schedule schedule_plain_scatter(const Kernel& kernel) {
  const Shape& shape = kernel.operand_types[1].shape;
  const Dims& index_axes = kernel.node.get<ScatterAttributes>().indexing.index_axes;
  const Dims vectors_first = joined(index_axes, other_axes(std::ssize(shape), index_axes));
  const OwnedSlots::Block block{.rows = kernel.node.type.elements(), .updates = product(shape)};
  const auto emit = [=](Frame& frame) {
    const OwnedSlots slots(frame, block, frame.workspace(), frame.value(0), frame.value(block.rows),
                           0);
    frame.loop(block.updates, [&](const Index& turn) {
      const Position visited = unflatten(turn, pick(shape, vectors_first));
      Position position(shape.size());
      for (size_t i = 0; i < shape.size(); ++i) position[vectors_first[i]] = visited[i];
      if_placed(frame, position, [&](Reg place) { slots.update(place, flatten(position, shape)); });
    });
    slots.finish();
  };
  return unless_empty(kernel, [&] {
    return Schedule{"plain_scatter", {{1, emit}}, OwnedSlots::bytes(kernel, block).high()};
  });
}

}  // namespace detc
