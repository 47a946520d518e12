// Functions of one float that vectorise, which the library's do not.
#pragma once

#include <cmath>

#include "kernels/numbers.h"

namespace arnlu::losses {

// exp(x) for x <= 0, as 2^n times a Taylor series.
ARNLU_INLINE float exp_of_negative(float x) {
  constexpr float kRounder = 12582912;  // adding 1.5 * 2^23 leaves the nearest integer in the low bits
  x = x < -60 ? -60 : x;
  const float shifted = x * 1.44269504f + kRounder;
  const float r = x - (shifted - kRounder) * 0.693147181f;
  const float series = 1 + r * (1 + r * (0.5f + r * (1 / 6.f + r * (1 / 24.f + r * (1 / 120.f + r * (1 / 720.f))))));
  return series * reinterpret_bits<float>((reinterpret_bits<std::uint32_t>(shifted) + 127) << 23);
}

struct ValueAndSlope {
  float value, slope;
};

// x Φ(x), with the normal tail of Abramowitz and Stegun's formula 26.2.17, which is within 1e-7.
ARNLU_INLINE ValueAndSlope gelu(float x) {
  const float density = std::abs(x) > 10 ? 0 : 0.398942280f * exp_of_negative(-0.5f * x * x);
  const float t = 1 / (1 + 0.2316419f * std::abs(x));
  const float tail =
      density * t * (0.319381530f + t * (-0.356563782f + t * (1.781477937f + t * (-1.821255978f + t * 1.330274429f))));
  const float below = x > 0 ? 1 - tail : tail;
  return {x * below, below + x * density};
}

}  // namespace arnlu::losses
