// Matrix products of floats, with the work round a linear layer done while their numbers are in the cache.
#pragma once

#include "kernels/backends.h"
#include "kernels/product_tiles.h"

namespace arnlu::losses {

// out = left right + bias. `out` and the other matrices are contiguous and of one shape. What is null is left out.
struct ProductProblem {
  Factor left, right;
  bool in_bf16;  // the factors are rounded as they are packed, so that none needs a cast of its own
  float* out;
  const float* bias;
  float* row_sums;     // receives those of `left`, which in a weight's gradient are the bias's
  float* gelu_slopes;  // `out` is put through GELU, and this receives the derivatives
  const float* gains;  // `out` is multiplied by these
};

bool is_amd();
bool has_product(Simd simd, bool in_bf16);
void product(const Cpu& cpu, const ProductProblem& problem);

}  // namespace arnlu::losses
