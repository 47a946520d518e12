// The three element types, and their conversions to and from float, for host and device alike.
#pragma once

#include <cstdint>
#include <cstring>
#include <stdexcept>

#ifdef __CUDACC__
#include <cuda_fp16.h>
#define ARNLU_INLINE __host__ __device__ __forceinline__
#else
// Inlining is what lets a caller compile this code for its own instruction set.
#define ARNLU_INLINE inline __attribute__((always_inline))
#endif

namespace arnlu::losses {

enum class Dtype : int { kFloat32, kBFloat16, kFloat16 };

struct BFloat16 {
  std::uint16_t bits;
};
struct Float16 {
  std::uint16_t bits;
};

// Calls body(T{}) with the element type that `dtype` names.
template <class Body>
void with_element_type(Dtype dtype, const Body& body) {
  switch (dtype) {
    case Dtype::kFloat32: return body(float{});
    case Dtype::kBFloat16: return body(BFloat16{});
    case Dtype::kFloat16: return body(Float16{});
  }
  throw std::invalid_argument("unknown dtype code");
}

template <class To, class From>
ARNLU_INLINE To reinterpret_bits(From from) {
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

// A choice made with masks, which the host compiler vectorises where it would branch on `?:`.
ARNLU_INLINE std::uint32_t choose(bool condition, std::uint32_t yes, std::uint32_t no) {
  const std::uint32_t mask = 0u - condition;
  return (yes & mask) | (no & ~mask);
}

ARNLU_INLINE float widen(float value) { return value; }

ARNLU_INLINE float widen(BFloat16 value) { return reinterpret_bits<float>(std::uint32_t{value.bits} << 16); }

ARNLU_INLINE float widen(Float16 value) {
#ifdef __CUDA_ARCH__
  return __half2float(__ushort_as_half(value.bits));
#else
  const std::uint32_t bits = value.bits, magnitude = bits & 0x7fff;
  const std::uint32_t normal = (magnitude << 13) + choose(magnitude >= 0x7c00, 224u << 23, 112u << 23);
  const auto subnormal = reinterpret_bits<std::uint32_t>(static_cast<float>(static_cast<int>(magnitude)) * 0x1p-24f);
  return reinterpret_bits<float>((bits & 0x8000) << 16 | choose(magnitude < 0x400, subnormal, normal));
#endif
}

// Rounds to nearest, ties to even, as torch does.
template <class T>
ARNLU_INLINE T narrow(float value) {
  return value;
}

template <>
ARNLU_INLINE BFloat16 narrow<BFloat16>(float value) {
  const auto bits = reinterpret_bits<std::uint32_t>(value);
  const std::uint32_t rounded = (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  return {static_cast<std::uint16_t>(choose((bits & 0x7fffffff) > 0x7f800000, 0x7fc0, rounded))};
}

template <>
ARNLU_INLINE Float16 narrow<Float16>(float value) {
#ifdef __CUDA_ARCH__
  return {__half_as_ushort(__float2half_rn(value))};
#else
  const auto bits = reinterpret_bits<std::uint32_t>(value);
  const std::uint32_t magnitude = bits & 0x7fffffff;
  const std::uint32_t normal = (magnitude - (112u << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
  // A float near 0.5 has a last place of 2^-24, the subnormal step, so this addition does the rounding.
  const std::uint32_t subnormal =
      reinterpret_bits<std::uint32_t>(reinterpret_bits<float>(magnitude) + 0.5f) - 0x3f000000;
  const std::uint32_t too_large = choose(magnitude > 0x7f800000, 0x7e00, 0x7c00);
  const std::uint32_t half =
      choose(magnitude >= 143u << 23, too_large, choose(magnitude < 113u << 23, subnormal, normal));
  return {static_cast<std::uint16_t>((bits >> 16 & 0x8000) | half)};
#endif
}

}  // namespace arnlu::losses
