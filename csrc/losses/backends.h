// The entry points. They trust their pointers: arnlu/ops/gateway.py checks every tensor first.
#pragma once

#include <cstdint>

#include "losses/cosine.h"
#include "losses/simd.h"

namespace arnlu::losses {

struct Cpu {
  Simd simd;
  int threads;
};

void cosine_forward(const Cpu& cpu, const CosineProblem& problem, float margin, float* loss);
void cosine_backward(const Cpu& cpu, const CosineProblem& problem, const Gradients& gradients);

// Zeroes each element with probability `rate` and scales up the rest. The same seed gives the same mask.
void dropout(Simd simd, Dtype dtype, const void* input, void* output, std::int64_t size, float rate,
             std::uint64_t seed);

struct Cuda {
  int device;
  std::uintptr_t stream;
};

// These queue their work and return. They exist only in a build with ARNLU_CUDA defined.
void cosine_forward(const Cuda& cuda, const CosineProblem& problem, float margin, float* loss);
void cosine_backward(const Cuda& cuda, const CosineProblem& problem, const Gradients& gradients);

}  // namespace arnlu::losses
