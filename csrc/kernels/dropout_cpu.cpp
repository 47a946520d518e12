#include "kernels/backends.h"
#include "kernels/dropout_mask.h"
#include "kernels/threads.h"

namespace arnlu::losses {

void dropout(const Cpu& cpu, Dtype dtype, const void* input, void* output, std::int64_t size, float rate,
             std::uint64_t seed) {
  constexpr std::int64_t kTaskSize = 1 << 15;
  with_element_type(dtype, [&]<class T>(T) {
    on_torch_threads(divided_up(size, kTaskSize), cpu.threads, [&](std::int64_t task, int) {
      vectorised(cpu.simd, [&]() ARNLU_LOOP {
        const T* __restrict in = static_cast<const T*>(input);
        T* __restrict out = static_cast<T*>(output);
        const DropoutMask mask(rate, seed);
        for (std::int64_t i = task * kTaskSize, end = std::min(size, i + kTaskSize); i < end; ++i) {
          out[i] = narrow<T>(widen(in[i]) * mask.factor(static_cast<std::uint32_t>(i)));
        }
      });
    });
  });
}

}  // namespace arnlu::losses
