// The entry points. They trust their pointers: arnlu/ops/gateway.py checks every tensor first.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/cosine.h"
#include "kernels/simd.h"

namespace arnlu::losses {

struct Cpu {
  Simd simd;
  int threads;
};

void cosine_forward(const Cpu& cpu, const CosineProblem& problem, float margin, float* loss);
void cosine_backward(const Cpu& cpu, const CosineProblem& problem, const Gradients& gradients);

// Zeroes each element with probability `rate` and scales up the rest. The same seed gives the same mask.
void dropout(const Cpu& cpu, Dtype dtype, const void* input, void* output, std::int64_t size, float rate,
             std::uint64_t seed);

constexpr int kLargestAttention = 64;  // tokens in a window, and dimensions in a head

// The matrices are contiguous, with a row for each token.
struct AttentionProblem {
  const void *queries, *keys, *values;
  const std::int64_t* bounds;  // where each window starts, then where the last one ends
  std::int64_t windows;
  int heads, head_dim;
  Dtype dtype;
  float rate;
  std::uint64_t seed;
};

void attention_forward(const Cpu& cpu, const AttentionProblem& problem, void* output);
// The gradients are those of the queries, keys and values.
void attention_backward(const Cpu& cpu, const AttentionProblem& problem, const void* upstream,
                        const std::array<void*, 3>& gradients);

constexpr std::int64_t kNormBlockRows = 32;

// The matrices are contiguous, (rows, dim). The update and its gradient are of `dtype`, and all else is fp32.
struct NormProblem {
  const float* weight;
  float *normalised, *scales;  // written by the forward pass for the backward one; a scale is 1 / a row's deviation
  std::int64_t rows;
  int dim;
  Dtype dtype;
  float rate;
  std::uint64_t seed;
};

void residual_norm_forward(const Cpu& cpu, const NormProblem& problem, const void* update, const float* residual,
                           const float* bias, float epsilon, float* output);
// Each block of rows adds its share of the weight's gradient, and then of the bias's, to `block_sums`: (blocks, 2,
// dim).
void residual_norm_backward(const Cpu& cpu, const NormProblem& problem, const float* upstream, void* update_gradient,
                            float* residual_gradient, float* block_sums);

struct Cuda {
  int device;
  std::uintptr_t stream;
};

// These queue their work and return. They exist only in a build with ARNLU_CUDA defined.
void cosine_forward(const Cuda& cuda, const CosineProblem& problem, float margin, float* loss);
void cosine_backward(const Cuda& cuda, const CosineProblem& problem, const Gradients& gradients);

}  // namespace arnlu::losses
