#pragma once

#include "frontend/onnx/draft/site.h"

// What convolutions and pools share. Their inputs are (N, C, spatial...).
namespace detc::onnx {

/// A sliding window. Each list has an entry per spatial axis.
struct Window {
  Shape kernel;
  Dims strides, dilations;
  Shape low, high;

  int64_t rank() const { return std::ssize(kernel); }
  /// How far the dilated kernel reaches.
  Size extent(int64_t axis) const { return times(kernel[axis] - 1, dilations[axis]) + 1; }
  /// How often it fits along each of these sizes. Requires that it does once.
  Shape places(Draft& draft, const Shape& sizes) const;
  /// As the format's "padding" has them.
  Shape padding() const;
  /// For each element of the kernel, row-major, how far it lies from the first on each axis.
  std::vector<Dims> offsets(Draft& draft) const;
};

Shape spatial_shape(Term x);
/// The spatial shape of the kernel w, checked against x and "kernel_shape".
Shape kernel_of(const Site& site, Term x, Term w);
/// Reads "strides", "dilations" and "pads".
Window read_window(const Site& site, const Shape& kernel);
/// The attribute "auto_pad", which is "NOTSET" if it is missing or empty.
std::string_view auto_pad(const Site& site);
/// Also applies "auto_pad", in place of "pads", for sliding over these sizes.
Window read_sliding_window(const Site& site, const Shape& kernel, const Shape& sizes);
/// With the node's attributes, and no bias.
Term convolve(const Site& site, Term x, Term w);

}  // namespace detc::onnx
