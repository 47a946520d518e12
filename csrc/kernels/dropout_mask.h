// Dropout's mask, from a hash of each element's index. torch draws its CPU masks one at a time, and stores them.
#pragma once

#include "kernels/numbers.h"

namespace arnlu::losses {

class DropoutMask {
 public:
  DropoutMask(float rate, std::uint64_t seed)
      : key_(static_cast<std::uint32_t>(seed)),
        second_key_(static_cast<std::uint32_t>(seed >> 32)),
        threshold_(static_cast<std::uint32_t>(static_cast<double>(rate) * 4294967295.0)),
        gain_(reinterpret_bits<std::uint32_t>(1 / (1 - rate))) {}

  // Zero with probability `rate`, and else 1 / (1 - rate).
  ARNLU_INLINE float factor(std::uint32_t index) const {
    // Odd multipliers from the fractional parts of the golden ratio and of the roots of 2 and 3.
    std::uint32_t x = (index ^ key_) * 0x9e3779b9u;
    x = (x ^ x >> 16 ^ second_key_) * 0x6a09e667u;
    x = (x ^ x >> 15) * 0xbb67ae85u;
    return reinterpret_bits<float>(choose((x ^ x >> 16) >= threshold_, gain_, 0));
  }

 private:
  std::uint32_t key_, second_key_, threshold_, gain_;
};

}  // namespace arnlu::losses
