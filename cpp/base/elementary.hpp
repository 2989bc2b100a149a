// exp and log on vectors, good to a few units in the last place.
//
// Each step of a series waits for the last, so several vectors go through them side by side.
#pragma once

#include "base/simd.hpp"

namespace covey {

// Terms run from the highest power down.
template <int Count, int Terms>
COVEY_INLINE void polynomials(const double (&terms)[Terms], const Doubles (&x)[Count],
                              Doubles (&sums)[Count]) {
  COVEY_UNROLL
  for (int term = 0; term < Terms; ++term) {
    COVEY_UNROLL
    for (int i = 0; i < Count; ++i)
      sums[i] = term ? mul_add(sums[i], x[i], splat(terms[term])) : splat(terms[0]);
  }
}

// In place, for x <= 0. Results under about 1e-308 are zero.
template <int Count>
COVEY_INLINE void exp_negative(Doubles (&x)[Count]) {
  using Bits = Vec<std::uint64_t>;
  static constexpr double kTerms[] = {1 / 479001600.0,
                                      1 / 39916800.0,
                                      1 / 3628800.0,
                                      1 / 362880.0,
                                      1 / 40320.0,
                                      1 / 5040.0,
                                      1 / 720.0,
                                      1 / 120.0,
                                      1 / 24.0,
                                      1 / 6.0,
                                      1 / 2.0,
                                      1,
                                      1};
  // Adding this rounds to an integer, and leaves that in the low bits as a float64's exponent.
  constexpr double kRounder = 0x1.8p52 + 1023;
  Doubles powers[Count], series[Count];
  COVEY_UNROLL
  for (int i = 0; i < Count; ++i) {
    x[i] = greater(x[i], splat(-709.0));
    const Doubles shifted = mul_add(x[i], splat(1.4426950408889634), splat(kRounder)),
                  twos = shifted - kRounder;
    x[i] = mul_add(twos, splat(-0x1.a39ef35793c76p-33),
                   mul_add(twos, splat(-0x1.62e42fee00000p-1), x[i]));
    powers[i] = Doubles(Bits(shifted) << 52);
  }
  polynomials(kTerms, x, series);
  COVEY_UNROLL
  for (int i = 0; i < Count; ++i) x[i] = series[i] * powers[i];
}

// In place, for finite x >= 1.
template <int Count>
COVEY_INLINE void log_above_one(Doubles (&x)[Count]) {
  using Bits = Vec<std::uint64_t>;
  static constexpr double kTerms[] = {2 / 19.0, 2 / 17.0, 2 / 15.0, 2 / 13.0, 2 / 11.0,
                                      2 / 9.0,  2 / 7.0,  2 / 5.0,  2 / 3.0,  2};
  Doubles ratios[Count], squares[Count], series[Count];
  COVEY_UNROLL
  for (int i = 0; i < Count; ++i) {
    const Bits twos = (Bits(x[i]) - Bits(splat(0.7071067811865476))) >> 52;
    const Doubles rest = Doubles(Bits(x[i]) - (twos << 52));
    ratios[i] = (rest - 1.0) / (rest + 1.0);
    squares[i] = ratios[i] * ratios[i];
    x[i] = (Doubles(twos | Bits(splat(0x1p52))) - 0x1p52) * 0.6931471805599453;
  }
  polynomials(kTerms, squares, series);
  COVEY_UNROLL
  for (int i = 0; i < Count; ++i) x[i] = mul_add(series[i], ratios[i], x[i]);
}

}  // namespace covey
