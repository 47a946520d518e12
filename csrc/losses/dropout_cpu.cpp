// Dropout from a hash of each element's place. torch draws its CPU masks one element at a time, and stores them.
#include "losses/backends.h"

namespace arnlu::losses {
namespace {

// Odd multipliers from the fractional parts of the golden ratio and of the roots of 2 and 3.
ARNLU_INLINE std::uint32_t random_bits(std::uint32_t place, std::uint32_t key, std::uint32_t second_key) {
  std::uint32_t x = (place ^ key) * 0x9e3779b9u;
  x = (x ^ x >> 16 ^ second_key) * 0x6a09e667u;
  x = (x ^ x >> 15) * 0xbb67ae85u;
  return x ^ x >> 16;
}

}  // namespace

void dropout(Simd simd, Dtype dtype, const void* input, void* output, std::int64_t size, float rate,
             std::uint64_t seed) {
  const auto threshold = static_cast<std::uint32_t>(static_cast<double>(rate) * 4294967295.0);
  const float gain = 1 / (1 - rate);
  with_element_type(dtype, [&]<class T>(T) {
    vectorised(simd, [&]() ARNLU_LOOP {
      const T* __restrict in = static_cast<const T*>(input);
      T* __restrict out = static_cast<T*>(output);
      const auto key = static_cast<std::uint32_t>(seed), second_key = static_cast<std::uint32_t>(seed >> 32);
      const std::uint32_t cut = threshold, kept = reinterpret_bits<std::uint32_t>(gain);
      for (std::int64_t i = 0, end = size; i < end; ++i) {
        const bool keep = random_bits(static_cast<std::uint32_t>(i), key, second_key) >= cut;
        out[i] = narrow<T>(widen(in[i]) * reinterpret_bits<float>(choose(keep, kept, 0)));
      }
    });
  });
}

}  // namespace arnlu::losses
