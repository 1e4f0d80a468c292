#include "backend/cuda/common/shared_span.h"

#include "backend/cuda/common/vectors.h"
#include "backend/llvm/ptx_intrinsics.h"

namespace detc::cuda {
namespace {

constexpr int kWords = kAccessBytes / 4;

Reg i32(int64_t number) { return constant(DType::I32, number); }

/// The index as a multiple of one variable, which needs no data and keeps its alignment.
Index settled(Frame& frame, const Index& index, int alignment, const Frame::DataReader& data) {
  if (index.is_constant()) return index;
  while (index % alignment != 0) alignment /= 2;
  const Index multiple = index / alignment;
  return frame.variable(frame.value(multiple, data), multiple.high() + 1) * alignment;
}

}  // namespace

void Crew::barrier() const { size == kWarp ? warp_barrier() : block_barrier(); }

SharedSpan::SharedSpan(Frame& frame, const Crew& crew, int parameter, const Index& first,
                       const Size& capacity, const Frame::DataReader& data)
    : frame_(frame),
      crew_(crew),
      capacity_(capacity.high()),
      sector_(kSectorBytes / size_of(frame.parameter(parameter).dtype())),
      skew_(settled(frame, first % sector_, sector_, data)),
      origin_(frame.address(frame.parameter(parameter), first - skew_, data)),
      low_(i32(0)),
      high_(frame.value(capacity, DType::I32)) {
  const int64_t size = round_up(capacity_ + skew_.high(), sector_);
  image_ = frame.address(frame.allocate(origin_.dtype(), size * (crew.threads / crew.size)),
                         crew.number() * size);
  keep_within({first, frame.kernel().parameters[parameter].elements}, data);
}

void SharedSpan::keep_within(const Bound& bound, const Frame::DataReader& data) {
  const auto clamped = [&](const Index& offset) {
    const Reg value = frame_.value(offset, data);
    const Reg capped = minimum(value, constant(value.dtype(), capacity_));
    return convert(maximum(capped, constant(value.dtype(), 0)), DType::I32);
  };
  const Index low = bound.index * -1, high = low + bound.extent;
  if (low.high() > 0) low_ = maximum(low_, clamped(low));
  if (high.low() < capacity_) high_ = minimum(high_, clamped(high));
}

void SharedSpan::keep_if(Reg condition) {
  if (condition.defined()) high_ = select(condition, high_, i32(0));
}

std::vector<SharedSpan::Piece> SharedSpan::pieces() const {
  const Reg skew = frame_.value(skew_), member = frame_.value(crew_.member());
  const Reg low = low_ + skew, high = maximum(low_, high_) + skew;
  const int width = kAccessBytes / size_of(origin_.dtype());
  const int64_t vectors = round_up(capacity_ + skew_.high(), sector_) / width;
  std::vector<Piece> all;
  for (int64_t first = 0; first < vectors; first += crew_.size) {
    const Reg place = (member + first) * width, start = place & -sector_;
    const auto cuts = [&](Reg end) { return as_unsigned(end - start - 1) < sector_ - 1; };
    all.push_back({place,
                   both(~(cuts(low) | cuts(high)), frame_.holds({crew_.member() + first, vectors})),
                   (start >= low) & (start + sector_ <= high), true});
  }
  for (const Reg end : {low, high}) {
    const Reg place = (end & -sector_) + member;
    const Reg owned = (member < sector_) & ((end & (sector_ - 1)) != 0);
    all.push_back({place, owned, owned & (place >= low) & (place < high), false});
  }
  return all;
}

Reg SharedSpan::read(Pointer origin, const Piece& piece) {
  const Pointer address = origin + piece.place;
  return piece.is_vector ? load(address.as(DType::U32), kWords) : load(address);
}

void SharedSpan::write(Pointer origin, const Piece& piece, Reg value) {
  store((origin + piece.place).as(value.dtype()), value);
}

void SharedSpan::fetch() {
  for (const Piece& piece : pieces()) {
    fetched_.emplace_back(piece.is_vector ? splat(constant(DType::U32, 0), kWords)
                                          : constant_bits(origin_.dtype(), 0));
    if_then(piece.inside, [&] { fetched_.back().set(read(origin_, piece)); });
  }
}

void SharedSpan::deposit() const {
  const std::vector<Piece> all = pieces();
  for (size_t i = 0; i < all.size(); ++i) {
    if_then(all[i].owned, [&] { write(image_, all[i], fetched_[i].get()); });
  }
}

void SharedSpan::flush() const {
  for (const Piece& piece : pieces()) {
    if_then(piece.inside, [&] { write(origin_, piece, read(image_, piece)); });
  }
}

Reg SharedSpan::get(const Index& offset) const {
  const int width = width_of(offset);
  const Index place = offset + skew_;
  if (!is_whole_vector(place, width)) return gather(image_, frame_.value(place));
  return load(frame_.address(image_, place - lanes(width)), width);
}

void SharedSpan::put(const Index& offset, Reg value) const {
  const int width = width_of(offset);
  const Index place = offset + skew_;
  if (!is_whole_vector(place, width)) return scatter(image_, frame_.value(place), value);
  store(frame_.address(image_, place - lanes(width)), splat(value, width));
}

}  // namespace detc::cuda
