// LayerNorm(residual + dropout(update)), in one pass over each row. The mask is made again in the backward pass.
#include <cmath>

#include "kernels/backends.h"
#include "kernels/dropout_mask.h"
#include "kernels/threads.h"

namespace arnlu::losses {
namespace {

template <class T>
ARNLU_INLINE void forward_row(const NormProblem& problem, std::int64_t row, const T* __restrict update,
                              const float* __restrict residual, const float* __restrict bias, float epsilon,
                              float* __restrict output) {
  const int dim = problem.dim;
  const auto first = static_cast<std::uint32_t>(row * dim);
  const DropoutMask mask(problem.rate, problem.seed);
  const float* __restrict weight = problem.weight;
  float* __restrict normalised = problem.normalised + row * dim;
  float sum = 0, squares = 0;
  for (int i = 0; i < dim; ++i) sum += normalised[i] = residual[i] + widen(update[i]) * mask.factor(first + i);
  const float mean = sum / dim;
  for (int i = 0; i < dim; ++i) squares += (normalised[i] - mean) * (normalised[i] - mean);
  const float scale = problem.scales[row] = 1 / std::sqrt(squares / dim + epsilon);
  for (int i = 0; i < dim; ++i) {
    normalised[i] = (normalised[i] - mean) * scale;
    output[i] = normalised[i] * weight[i] + bias[i];
  }
}

template <class T>
ARNLU_INLINE void backward_row(const NormProblem& problem, std::int64_t row, const float* __restrict upstream,
                               T* __restrict update_gradient, float* __restrict residual_gradient,
                               float* __restrict weight_gradient, float* __restrict bias_gradient) {
  const int dim = problem.dim;
  const auto first = static_cast<std::uint32_t>(row * dim);
  const DropoutMask mask(problem.rate, problem.seed);
  const float* __restrict weight = problem.weight;
  const float* __restrict normalised = problem.normalised + row * dim;
  float sum = 0, projection = 0;
  for (int i = 0; i < dim; ++i) {
    sum += upstream[i] * weight[i];
    projection += upstream[i] * weight[i] * normalised[i];
    weight_gradient[i] += upstream[i] * normalised[i];
    bias_gradient[i] += upstream[i];
  }
  const float mean = sum / dim, mean_projection = projection / dim, scale = problem.scales[row];
  for (int i = 0; i < dim; ++i) {
    residual_gradient[i] = (upstream[i] * weight[i] - mean - normalised[i] * mean_projection) * scale;
    update_gradient[i] = narrow<T>(residual_gradient[i] * mask.factor(first + i));
  }
}

// Calls body(T{}, block, row). Blocks are of a fixed size, so the number of threads changes no sum.
template <class Body>
void for_each_row(const Cpu& cpu, const NormProblem& problem, const Body& body) {
  with_element_type(problem.dtype, [&]<class T>(T) {
    on_torch_threads(divided_up(problem.rows, kNormBlockRows), cpu.threads, [&](std::int64_t block, int) {
      vectorised(cpu.simd, [&]() ARNLU_LOOP {
        const std::int64_t end = std::min(problem.rows, (block + 1) * kNormBlockRows);
        for (std::int64_t row = block * kNormBlockRows; row < end; ++row) body(T{}, block, row);
      });
    });
  });
}

}  // namespace

void residual_norm_forward(const Cpu& cpu, const NormProblem& problem, const void* update, const float* residual,
                           const float* bias, float epsilon, float* output) {
  for_each_row(cpu, problem, [&](auto element, std::int64_t, std::int64_t row) ARNLU_LOOP {
    const std::int64_t at = row * problem.dim;
    const auto* update_row = static_cast<const decltype(element)*>(update) + at;
    forward_row(problem, row, update_row, residual + at, bias, epsilon, output + at);
  });
}

void residual_norm_backward(const Cpu& cpu, const NormProblem& problem, const float* upstream, void* update_gradient,
                            float* residual_gradient, float* block_sums) {
  for_each_row(cpu, problem, [&](auto element, std::int64_t block, std::int64_t row) ARNLU_LOOP {
    const std::int64_t at = row * problem.dim;
    float* sums = block_sums + 2 * block * problem.dim;
    auto* update_row = static_cast<decltype(element)*>(update_gradient) + at;
    backward_row(problem, row, upstream + at, update_row, residual_gradient + at, sums, sums + problem.dim);
  });
}

}  // namespace arnlu::losses
