#include "kernels/backends.h"
#include "kernels/dropout_mask.h"

namespace arnlu::losses {

void dropout(Simd simd, Dtype dtype, const void* input, void* output, std::int64_t size, float rate,
             std::uint64_t seed) {
  with_element_type(dtype, [&]<class T>(T) {
    vectorised(simd, [&]() ARNLU_LOOP {
      const T* __restrict in = static_cast<const T*>(input);
      T* __restrict out = static_cast<T*>(output);
      const DropoutMask mask(rate, seed);
      for (std::int64_t i = 0, end = size; i < end; ++i) {
        out[i] = narrow<T>(widen(in[i]) * mask.factor(static_cast<std::uint32_t>(i)));
      }
    });
  });
}

}  // namespace arnlu::losses
