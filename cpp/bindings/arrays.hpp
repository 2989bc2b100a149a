// NumPy arrays in and out, shared by all the bindings.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/tuple.h>

#include <stdexcept>

#include "base/matrix.hpp"
#include "base/pool.hpp"

namespace nb = nanobind;
using namespace nb::literals;

namespace covey {

// An argument that may be a converted copy, which lives only as long as the call.
template <class T, int Dimensions = 1>
using In = nb::ndarray<const T, nb::ndim<Dimensions>, nb::c_contig, nb::device::cpu>;
template <class T, int Dimensions = 1>
using InOut = nb::ndarray<T, nb::ndim<Dimensions>, nb::c_contig, nb::device::cpu>;
template <class T>
using Out = nb::ndarray<nb::numpy, T>;

template <class T, class... Sizes>
Out<T> array_of(Buffer<T> values, Sizes... shape) {
  auto buffer = std::make_unique<Buffer<T>>(values ? std::move(values) : Buffer<T>(1));
  T* data = buffer->data();
  nb::capsule owner(buffer.get(),
                    [](void* held) noexcept { delete static_cast<Buffer<T>*>(held); });
  buffer.release();
  return Out<T>(data, {std::size_t(shape)...}, owner);
}

template <class T, class... Sizes>
Out<T> new_array(Sizes... shape) {
  return array_of(Buffer<T>((Index(shape) * ...)), shape...);
}

template <class T, class... Sizes>
Out<T> copy_array(const T* from, Sizes... shape) {
  Out<T> array = new_array<T>(shape...);
  std::copy_n(from, array.size(), array.data());
  return array;
}

inline void require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

template <class Array>
void require_below(const Array& ids, Index size) {
  parallel_blocks(ids.size(), 1 << 15, 0.3, [&](Index begin, Index end) {
    RowId most = 0;
    for (Index i = begin; i < end; ++i) most = greater(most, RowId(ids.data()[i]));
    require(most < size, "an index is out of range");
  });
}

// The array's data, once its shape is known to be right.
template <class Array, class... Sizes>
auto* shaped(const Array& array, Sizes... shape) {
  std::size_t axis = 0;
  require(((Index(array.shape(axis++)) == Index(shape)) && ...), "an array has the wrong shape");
  return array.data();
}

template <class Work>
auto without_gil(Work work) {
  nb::gil_scoped_release released;
  return work();
}

void bind_rows(nb::module_& module);
void bind_labels(nb::module_& module);
void bind_kmeans(nb::module_& module);
void bind_mixture(nb::module_& module);
void bind_choose(nb::module_& module);
void bind_communities(nb::module_& module);
void bind_neighbours(nb::module_& module);
void bind_shortlists(nb::module_& module);
void bind_hierarchy(nb::module_& module);
void bind_images(nb::module_& module);

}  // namespace covey
