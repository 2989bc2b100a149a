// Vectors as wide as the instruction set this file is compiled for.
#pragma once

#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>
#include <utility>

#if defined(__SSE2__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#define COVEY_INLINE inline __attribute__((always_inline))
#define COVEY_INLINE_LAMBDA __attribute__((always_inline))
#define COVEY_UNROLL _Pragma("GCC unroll 16")

#if defined(COVEY_PORTABLE_BYTES)  // any width without intrinsics, to test widths the CPU lacks
#define COVEY_VECTOR_BYTES COVEY_PORTABLE_BYTES
#elif defined(__AVX512F__)
#define COVEY_VECTOR_BYTES 64
#define COVEY_X86(name) _mm512_##name
#elif defined(__AVX2__)
#define COVEY_VECTOR_BYTES 32
#define COVEY_X86(name) _mm256_##name
#else
#define COVEY_VECTOR_BYTES 16
#if defined(__SSE2__)
#define COVEY_X86(name) _mm_##name
#endif
#endif

namespace covey {

using Index = std::ptrdiff_t;
using RowId = std::uint32_t;
using Label = std::int32_t;

template <class T>
constexpr T kInfinity = std::numeric_limits<T>::infinity();

template <class T, int Count>
struct VectorOf {
  typedef T type __attribute__((vector_size(Count * sizeof(T))));
};

template <class T>
constexpr int kLanes = COVEY_VECTOR_BYTES / sizeof(T);
template <class T>
using Vec = typename VectorOf<T, kLanes<T>>::type;
using Floats = Vec<float>;
using Doubles = Vec<double>;

template <class T>
COVEY_INLINE Vec<T> load(const T* from) {
  Vec<T> value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
COVEY_INLINE void store(T* to, Vec<T> value) {
  std::memcpy(to, &value, sizeof value);
}

COVEY_INLINE Doubles load_doubles(const double* from) { return load(from); }
COVEY_INLINE Doubles load_doubles(const float* from) {
  typename VectorOf<float, kLanes<double>>::type values;
  std::memcpy(&values, from, sizeof values);
#if defined(COVEY_X86) && COVEY_VECTOR_BYTES > 16
  return COVEY_X86(cvtps_pd)(values);  // GCC would convert by halves
#else
  return __builtin_convertvector(values, Doubles);
#endif
}

template <class T>
COVEY_INLINE Vec<T> splat(T value) {
  return value - Vec<T>{};
}

// The build forbids implicit contraction, so only these round once.
#if defined(COVEY_X86) && defined(__FMA__)
COVEY_INLINE Floats mul_add(Floats a, Floats b, Floats c) { return COVEY_X86(fmadd_ps)(a, b, c); }
COVEY_INLINE Doubles mul_add(Doubles a, Doubles b, Doubles c) {
  return COVEY_X86(fmadd_pd)(a, b, c);
}
#elif defined(__aarch64__) && COVEY_VECTOR_BYTES == 16
COVEY_INLINE Floats mul_add(Floats a, Floats b, Floats c) { return vfmaq_f32(c, a, b); }
COVEY_INLINE Doubles mul_add(Doubles a, Doubles b, Doubles c) { return vfmaq_f64(c, a, b); }
#else
COVEY_INLINE Floats mul_add(Floats a, Floats b, Floats c) { return a * b + c; }
COVEY_INLINE Doubles mul_add(Doubles a, Doubles b, Doubles c) { return a * b + c; }
#endif

// On a loop's sums of whole numbers, this stops GCC from copying each to and fro in every turn.
template <class V>
COVEY_INLINE V in_register(V value) {
#if defined(COVEY_X86)
  if constexpr (std::is_same_v<V, Vec<std::int32_t>>) asm("" : "+v"(value));
#endif
  return value;
}

// For scalars and vectors alike. Where either side is NaN, the second comes back.
template <class V>
COVEY_INLINE V lesser(V a, V b) {
  return a < b ? a : b;
}
template <class V>
COVEY_INLINE V greater(V a, V b) {
  return a > b ? a : b;
}

#if defined(COVEY_X86)
COVEY_INLINE Floats lesser(Floats a, Floats b) { return COVEY_X86(min_ps)(a, b); }
COVEY_INLINE Floats greater(Floats a, Floats b) { return COVEY_X86(max_ps)(a, b); }
COVEY_INLINE Doubles lesser(Doubles a, Doubles b) { return COVEY_X86(min_pd)(a, b); }
COVEY_INLINE Doubles greater(Doubles a, Doubles b) { return COVEY_X86(max_pd)(a, b); }
#endif

// Bit i is set where lane i has its sign bit set.
COVEY_INLINE std::uint64_t sign_bits(Floats value) {
#if defined(COVEY_X86) && COVEY_VECTOR_BYTES == 64
  return _mm512_movepi32_mask(_mm512_castps_si512(value));
#elif defined(COVEY_X86)
  return unsigned(COVEY_X86(movemask_ps)(value));
#else
  std::uint64_t bits = 0;
  for (int lane = 0; lane < kLanes<float>; ++lane)
    bits |= std::uint64_t(std::signbit(value[lane])) << lane;
  return bits;
#endif
}

COVEY_INLINE std::uint64_t sign_bits(Doubles value) {
#if defined(COVEY_X86) && COVEY_VECTOR_BYTES == 64
  return _mm512_movepi64_mask(_mm512_castpd_si512(value));
#elif defined(COVEY_X86)
  return unsigned(COVEY_X86(movemask_pd)(value));
#else
  std::uint64_t bits = 0;
  for (int lane = 0; lane < kLanes<double>; ++lane)
    bits |= std::uint64_t(std::signbit(value[lane])) << lane;
  return bits;
#endif
}

template <class T, int Count>
COVEY_INLINE T sum_halves(typename VectorOf<T, Count>::type value) {
  if constexpr (Count == 2) {
    return value[0] + value[1];
  } else {
    typename VectorOf<T, Count / 2>::type halves[2];
    std::memcpy(halves, &value, sizeof value);
    return sum_halves<T, Count / 2>(halves[0] + halves[1]);
  }
}
COVEY_INLINE float sum_lanes(Floats value) { return sum_halves<float, kLanes<float>>(value); }
COVEY_INLINE double sum_lanes(Doubles value) { return sum_halves<double, kLanes<double>>(value); }

template <class T>
using SameSizeInt = std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>;
template <class T>
using Four = typename VectorOf<T, 4>::type;

// Lanes 0 to 3 are those of `a`, and 4 to 7 those of `b`.
template <class T, int... Lanes>
COVEY_INLINE Four<T> pick(Four<T> a, Four<T> b) {
#if defined(__clang__)
  return __builtin_shufflevector(a, b, Lanes...);
#else
  return __builtin_shuffle(a, b, Four<SameSizeInt<T>>{Lanes...});
#endif
}

template <class T>
COVEY_INLINE void transpose(Four<T> (&rows)[4]) {
  const Four<T> low01 = pick<T, 0, 4, 1, 5>(rows[0], rows[1]),
                high01 = pick<T, 2, 6, 3, 7>(rows[0], rows[1]);
  const Four<T> low23 = pick<T, 0, 4, 1, 5>(rows[2], rows[3]),
                high23 = pick<T, 2, 6, 3, 7>(rows[2], rows[3]);
  rows[0] = pick<T, 0, 1, 4, 5>(low01, low23);
  rows[1] = pick<T, 2, 3, 6, 7>(low01, low23);
  rows[2] = pick<T, 0, 1, 4, 5>(high01, high23);
  rows[3] = pick<T, 2, 3, 6, 7>(high01, high23);
}

template <class T>
COVEY_INLINE Four<T> load_four(const T* from) {
  Four<T> values;
  std::memcpy(&values, from, sizeof values);
  return values;
}

// Four columns of a vector's worth of rows, where read(lane) gives those of one row.
template <class Read>
COVEY_INLINE void read_columns(Read read, Floats (&columns)[4]) {
#if defined(COVEY_X86) && COVEY_VECTOR_BYTES > 16
  // Each quarter or half of the vectors holds four rows, and all are transposed at once.
  Floats rows[4];
  COVEY_UNROLL
  for (int r = 0; r < 4; ++r) {
#if COVEY_VECTOR_BYTES == 64
    rows[r] = _mm512_insertf32x4(_mm512_castps128_ps512(read(r)), read(r + 4), 1);
    rows[r] = _mm512_insertf32x4(_mm512_insertf32x4(rows[r], read(r + 8), 2), read(r + 12), 3);
#else
    rows[r] = _mm256_set_m128(read(r + 4), read(r));
#endif
  }
  const Floats low01 = COVEY_X86(unpacklo_ps)(rows[0], rows[1]),
               high01 = COVEY_X86(unpackhi_ps)(rows[0], rows[1]);
  const Floats low23 = COVEY_X86(unpacklo_ps)(rows[2], rows[3]),
               high23 = COVEY_X86(unpackhi_ps)(rows[2], rows[3]);
  columns[0] = COVEY_X86(shuffle_ps)(low01, low23, 0x44);
  columns[1] = COVEY_X86(shuffle_ps)(low01, low23, 0xee);
  columns[2] = COVEY_X86(shuffle_ps)(high01, high23, 0x44);
  columns[3] = COVEY_X86(shuffle_ps)(high01, high23, 0xee);
#else
  for (int lane = 0; lane < kLanes<float>; lane += 4) {
    Four<float> square[4] = {read(lane), read(lane + 1), read(lane + 2), read(lane + 3)};
    transpose<float>(square);
    for (int c = 0; c < 4; ++c)
      std::memcpy(reinterpret_cast<float*>(&columns[c]) + lane, &square[c], sizeof square[c]);
  }
#endif
}

template <int N>
COVEY_INLINE Four<float> folded(typename VectorOf<float, N>::type values) {
  if constexpr (N == 4) {
    return values;
  } else {
    typename VectorOf<float, N / 2>::type halves[2];
    std::memcpy(halves, &values, sizeof values);
    return folded<N / 2>(halves[0] + halves[1]);
  }
}

// The total of each vector's lanes.
COVEY_INLINE Four<float> sum_lanes(const Floats (&vectors)[4]) {
  Four<float> parts[4];
  COVEY_UNROLL
  for (int i = 0; i < 4; ++i) parts[i] = folded<kLanes<float>>(vectors[i]);
  transpose<float>(parts);
  return (parts[0] + parts[1]) + (parts[2] + parts[3]);
}

// The vector whose lanes are value(0), value(1) and so on.
template <class Value>
COVEY_INLINE auto vector_of(Value value) {
  using T = decltype(value(0));
  return [&]<int... Lanes>(std::integer_sequence<int, Lanes...>) COVEY_INLINE_LAMBDA {
    return Vec<T>{value(Lanes)...};
  }(std::make_integer_sequence<int, kLanes<T>>{});
}

// Writes first + i for each lane i where a comparison is true, and returns how many. Needs room for
// all lanes.
COVEY_INLINE int list_lanes(Vec<std::int32_t> truths, RowId first, RowId* out) {
  const unsigned bits = sign_bits(Floats(truths));
#if defined(COVEY_X86) && COVEY_VECTOR_BYTES == 64
  const Vec<RowId> ids = vector_of([](int lane) { return RowId(lane); }) + first;
  store(out, Vec<RowId>(_mm512_maskz_compress_epi32(bits, __m512i(ids))));
  return std::popcount(bits);
#else
  static constexpr Four<RowId> kSetLanes[16] = {
      {},  {0},    {1},    {0, 1},    {2},    {0, 2},    {1, 2},    {0, 1, 2},
      {3}, {0, 3}, {1, 3}, {0, 1, 3}, {2, 3}, {0, 2, 3}, {1, 2, 3}, {0, 1, 2, 3}};
  static constexpr std::uint8_t kCounts[16] = {0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4};
  int count = 0;
  COVEY_UNROLL
  for (int lane = 0; lane < kLanes<RowId>; lane += 4) {
    const Four<RowId> listed = kSetLanes[bits >> lane & 15] + (first + lane);
    std::memcpy(out + count, &listed, sizeof listed);
    count += kCounts[bits >> lane & 15];
  }
  return count;
#endif
}

template <class Visit>
COVEY_INLINE void for_each_bit(std::uint64_t bits, Visit visit) {
  for (; bits; bits &= bits - 1) visit(__builtin_ctzll(bits));
}

// The sum over i of a[i] * b[i], or of (a[i] - b[i])^2.
template <bool Differences, class T>
COVEY_INLINE T sum_products(const T* a, const T* b, Index width) {
  constexpr int lanes = kLanes<T>;
  Index i = 0;
  T total = 0;
  if (width >= lanes && width > 4) {
    Vec<T> sums[4] = {};
    auto add = [&](int slot) COVEY_INLINE_LAMBDA {
      Vec<T> x = load(a + i), y = load(b + i);
      sums[slot] = Differences ? mul_add(x - y, x - y, sums[slot]) : mul_add(x, y, sums[slot]);
      i += lanes;
    };
    while (i + 4 * lanes <= width) add(0), add(1), add(2), add(3);
    while (i + lanes <= width) add(0);
    total = sum_lanes((sums[0] + sums[1]) + (sums[2] + sums[3]));
  }
  for (; i < width; ++i) total += Differences ? (a[i] - b[i]) * (a[i] - b[i]) : a[i] * b[i];
  return total;
}

template <class T>
COVEY_INLINE T dot(const T* a, const T* b, Index width) {
  return sum_products<false>(a, b, width);
}

template <class T>
COVEY_INLINE T squared_distance(const T* a, const T* b, Index width) {
  return sum_products<true>(a, b, width);
}

// Hands `body` the width as a constant when it is tiny, so that its loops over columns unroll.
template <class Body>
COVEY_INLINE void with_width(Index width, Body body) {
  switch (width) {
    case 1:
      return body(std::integral_constant<Index, 1>{});
    case 2:
      return body(std::integral_constant<Index, 2>{});
    case 3:
      return body(std::integral_constant<Index, 3>{});
    case 4:
      return body(std::integral_constant<Index, 4>{});
    default:
      return body(width);
  }
}

constexpr Index divide_up(Index count, Index size) { return (count + size - 1) / size; }
constexpr Index round_up(Index count, Index size) { return divide_up(count, size) * size; }

}  // namespace covey
