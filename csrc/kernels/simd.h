// Compiles a loop once for each instruction set, and picks among them at run time.
#pragma once

#include <algorithm>

namespace arnlu::losses {

enum class Simd : int { kBaseline, kAvx2, kAvx512 };

// Marks the lambda that is given to `vectorised`.
#define ARNLU_LOOP __attribute__((always_inline))

#ifdef __x86_64__
inline Simd best_simd() {
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return Simd::kBaseline;
  const bool wide =
      __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
  return wide ? Simd::kAvx512 : Simd::kAvx2;
}

template <class Loop>
__attribute__((target("avx2,fma"))) void run_avx2(const Loop& loop) {
  loop();
}

template <class Loop>
__attribute__((target("avx2,fma,avx512f,avx512bw,avx512vl"))) void run_avx512(const Loop& loop) {
  loop();
}

template <class Loop>
void vectorised(Simd wanted, const Loop& loop) {
  switch (std::min(wanted, best_simd())) {
    case Simd::kAvx512: return run_avx512(loop);
    case Simd::kAvx2: return run_avx2(loop);
    default: return loop();
  }
}
#else
inline Simd best_simd() { return Simd::kBaseline; }

template <class Loop>
void vectorised(Simd, const Loop& loop) {
  loop();
}
#endif

}  // namespace arnlu::losses
