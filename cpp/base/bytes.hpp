// Dot products of vectors rounded to bytes, four of which fill the place of one float.
#pragma once

#include "base/simd.hpp"

namespace covey {

using Words = Vec<std::int32_t>;

// Values are rounded to whole numbers within +-kByteLevels. One side of a product is then raised
// by as much, as processors multiply unsigned bytes by signed ones. AVX2 adds each two products in
// 16 bits, which allows fewer levels, and needs spare registers, which allows fewer points at once.
#if defined(COVEY_X86) && COVEY_VECTOR_BYTES == 32
constexpr int kByteLevels = 90, kBytePoints = 2;
#else
constexpr int kByteLevels = 127, kBytePoints = 4;
#endif
// Sums stay within 32 bits.
constexpr Index kMostByteColumns = 1 << 16;

// How many times faster than floats this processor multiplies bytes; 0 if it cannot.
inline double byte_speed() {
#if defined(COVEY_X86) && COVEY_VECTOR_BYTES == 64
  return __builtin_cpu_supports("avx512vnni") ? 4 : 0;
#elif defined(COVEY_X86) && COVEY_VECTOR_BYTES == 32
  return 2;
#else
  return 0.25;
#endif
}

// Adds to each lane of `sums` the products of its four unsigned bytes with four signed ones.
COVEY_INLINE Words add_byte_products(Words sums, Words raised, std::int32_t four) {
#if defined(COVEY_X86) && COVEY_VECTOR_BYTES == 64
  // In assembly, so that the rest of this level runs on processors without the instruction.
  asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(raised), "v"(splat(four)));
#elif defined(COVEY_X86) && COVEY_VECTOR_BYTES == 32
  const __m256i pairs = _mm256_maddubs_epi16(__m256i(raised), _mm256_set1_epi32(four));
  sums += Words(_mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
#else
  for (int shift = 0; shift < 32; shift += 8)
    sums += (raised >> shift & 255) * std::int32_t(std::int8_t(four >> shift));
#endif
  return sums;
}

}  // namespace covey
