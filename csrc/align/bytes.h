// Sixteen bytes at a time, in whatever vector instructions every processor of this family has.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace arnlu::align {

static_assert(std::endian::native == std::endian::little);

using Bytes = signed char __attribute__((vector_size(16)));

template <class T>
T read_unaligned(const char* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

inline Bytes between(Bytes bytes, signed char low, signed char high) { return (bytes >= low) & (bytes <= high); }

// One bit for each byte of a comparison's result.
inline std::uint64_t to_bits(Bytes flags) {
#ifdef __SSE2__
  return static_cast<unsigned>(_mm_movemask_epi8(reinterpret_cast<__m128i>(flags)));
#else
  std::uint64_t bits = 0;
  for (int i = 0; i < 16; ++i) bits |= static_cast<std::uint64_t>(flags[i] & 1) << i;
  return bits;
#endif
}

}  // namespace arnlu::align
