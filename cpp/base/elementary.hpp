// exp and log on vectors, good to about one unit in the last place.
#pragma once

#include <initializer_list>

#include "base/simd.hpp"

namespace covey {

// For x <= 0. Results under about 1e-304 are zero.
COVEY_INLINE Doubles exp_negative(Doubles x) {
  using Bits = Vec<std::uint64_t>;
  const Doubles clamped = greater(x, splat(-700.0));
  // Adding this rounds to an integer, and leaves that in the low bits.
  const Doubles shifted = mul_add(clamped, splat(1.4426950408889634), splat(0x1.8p52));
  const Doubles twos = shifted - 0x1.8p52;
  Doubles rest = mul_add(twos, splat(-0x1.62e42fee00000p-1), clamped);
  rest = mul_add(twos, splat(-0x1.a39ef35793c76p-33), rest);
  Doubles series = splat(1 / 479001600.0);
  COVEY_UNROLL
  for (double factorial :
       {39916800.0, 3628800.0, 362880.0, 40320.0, 5040.0, 720.0, 120.0, 24.0, 6.0, 2.0, 1.0, 1.0}) {
    series = mul_add(series, rest, splat(1 / factorial));
  }
  return x > -700.0 ? Doubles(Bits(series) + (Bits(shifted) << 52)) : Doubles{};
}

// For finite x >= 1.
COVEY_INLINE Doubles log_above_one(Doubles x) {
  using Bits = Vec<std::uint64_t>;
  const Bits twos = (Bits(x) - Bits(splat(0.7071067811865476))) >> 52;
  const Doubles rest = Doubles(Bits(x) - (twos << 52));
  const Doubles ratio = (rest - 1.0) / (rest + 1.0), square = ratio * ratio;
  Doubles series = splat(2 / 19.0);
  COVEY_UNROLL
  for (int odd = 17; odd > 0; odd -= 2) series = mul_add(series, square, splat(2.0 / odd));
  return mul_add(Doubles(twos | Bits(splat(0x1p52))) - 0x1p52, splat(0.6931471805599453),
                 series * ratio);
}

}  // namespace covey
