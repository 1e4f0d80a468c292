#include "frontend/onnx/control/random_streams.h"

#include "frontend/onnx/draft/terms.h"

namespace detc::onnx {

Term RandomStreams::draw(std::string_view op, const Shape& shape) {
  if (!seed_) seed_ = draft_.input(seed_name_, {DType::I64, {}});
  const auto [planned, counted] = position_;
  position_.planned += 1;
  const int64_t fixed = planned.is_fixed() ? planned.fixed() : 0;
  std::optional<Term> stream = counted;
  if (!planned.is_fixed()) stream = counted ? *counted + planned : like(*seed_, planned);
  const AttributeValues attributes = {{"shape", shape}, {"subsequence", fixed}};
  return stream ? emit(op, {*seed_, 0, *stream}, attributes) : emit(op, {*seed_}, attributes);
}

Term RandomStreams::counted_at(const Position& position) const {
  return position.counted ? *position.counted : scalar(draft_, DType::I64, 0);
}

}  // namespace detc::onnx
