// Attention within short windows of packed tokens. At that size torch spends its time on padding, transposing and
// starting tiny products; here one head of one window stays in the first-level cache from start to end.
#include <cmath>
#include <memory>
#include <vector>

#include "kernels/backends.h"
#include "kernels/dropout_mask.h"
#include "kernels/functions.h"
#include "kernels/threads.h"

namespace arnlu::losses {
namespace {

constexpr int kLanes = 16;
constexpr int kStride = kLargestAttention + kLanes;  // not a power of two, which would crowd the cache's sets

using Eight = float __attribute__((vector_size(32), may_alias));

// What lies beyond a matrix's own rows and columns may be computed, but never reaches a result.
struct alignas(64) Matrix {
  float at[kLargestAttention][kStride];
};

// out = a b, or with kTransposed, aᵀ b.
template <bool kTransposed>
ARNLU_INLINE void multiply(const Matrix& a, const Matrix& b, Matrix& out, int rows, int inner, int columns) {
  for (int row = 0; row < rows; row += 4) {
    for (int column = 0; column < columns; column += kLanes) {
      Eight sums[4][2] = {};
      for (int k = 0; k < inner; ++k) {
        const Eight* right = reinterpret_cast<const Eight*>(&b.at[k][column]);
#pragma GCC unroll 4
        for (int r = 0; r < 4; ++r) {
          const float left = kTransposed ? a.at[k][row + r] : a.at[row + r][k];
          sums[r][0] += left * right[0];
          sums[r][1] += left * right[1];
        }
      }
#pragma GCC unroll 4
      for (int r = 0; r < 4; ++r) {
        Eight* target = reinterpret_cast<Eight*>(&out.at[row + r][column]);
        target[0] = sums[r][0];
        target[1] = sums[r][1];
      }
    }
  }
}

// One head of one window. Weights are held as [key][query], so that a softmax runs down the lanes.
template <class T>
class Head {
 public:
  explicit Head(const AttentionProblem& problem) : problem_(problem), dim_(problem.head_dim) {}

  ARNLU_INLINE void compute_weights(std::int64_t window, int head) {
    head_ = head;
    first_token_ = problem_.bounds[window];
    tokens_ = static_cast<int>(problem_.bounds[window + 1] - first_token_);
    load(problem_.queries, first_token_, tokens_, q_, scale());
    load(problem_.keys, first_token_, tokens_, k_, 1);
    load(problem_.values, first_token_, tokens_, v_, 1);
    multiply<false>(k_, transposed(q_), probs_, tokens_, dim_, tokens_);
    for (int at = 0; at < tokens_; at += kLanes) softmax(at);
  }

  ARNLU_INLINE void forward(void* output) {
    multiply<true>(kept_, v_, result_, tokens_, tokens_, dim_);
    store(output, first_token_, tokens_, 1);
  }

  ARNLU_INLINE void backward(const void* upstream, const std::array<void*, 3>& gradients) {
    load(upstream, first_token_, tokens_, upstream_, 1);
    multiply<false>(kept_, upstream_, result_, tokens_, tokens_, dim_);
    store(gradients[2], first_token_, tokens_, 1);
    multiply<false>(v_, transposed(upstream_), score_gradients_, tokens_, dim_, tokens_);
    for (int at = 0; at < tokens_; at += kLanes) softmax_backward(at);
    multiply<true>(score_gradients_, k_, result_, tokens_, tokens_, dim_);
    store(gradients[0], first_token_, tokens_, scale());
    multiply<false>(score_gradients_, q_, result_, tokens_, tokens_, dim_);
    store(gradients[1], first_token_, tokens_, 1);
  }

 private:
  ARNLU_INLINE float scale() const { return 1 / std::sqrt(static_cast<float>(dim_)); }
  ARNLU_INLINE std::int64_t offset(std::int64_t token) const { return (token * problem_.heads + head_) * dim_; }

  ARNLU_INLINE void load(const void* data, std::int64_t first, int rows, Matrix& into, float gain) const {
    for (int row = 0; row < rows; ++row) {
      const T* __restrict source = static_cast<const T*>(data) + offset(first + row);
      for (int i = 0; i < dim_; ++i) into.at[row][i] = widen(source[i]) * gain;
    }
  }

  ARNLU_INLINE void store(void* data, std::int64_t first, int rows, float gain) const {
    for (int row = 0; row < rows; ++row) {
      T* __restrict target = static_cast<T*>(data) + offset(first + row);
      for (int i = 0; i < dim_; ++i) target[i] = narrow<T>(result_.at[row][i] * gain);
    }
  }

  ARNLU_INLINE const Matrix& transposed(const Matrix& by_query) {
    for (int query = 0; query < tokens_; ++query) {
      for (int i = 0; i < dim_; ++i) transposed_.at[i][query] = by_query.at[query][i];
    }
    return transposed_;
  }

  // The lane loops are kept rolled, or the compiler would vectorise across keys instead.
#define ARNLU_EACH_LANE _Pragma("GCC unroll 1") for (int lane = 0; lane < kLanes; ++lane)

  ARNLU_INLINE void softmax(int at) {
    float peak[kLanes], sum[kLanes] = {};
    ARNLU_EACH_LANE peak[lane] = probs_.at[0][at + lane];
    for (int key = 1; key < tokens_; ++key) {
      ARNLU_EACH_LANE {
        const float score = probs_.at[key][at + lane];
        peak[lane] = score > peak[lane] ? score : peak[lane];
      }
    }
    for (int key = 0; key < tokens_; ++key) {
      float* row = &probs_.at[key][at];
      ARNLU_EACH_LANE sum[lane] += row[lane] = exp_of_negative(row[lane] - peak[lane]);
    }
    ARNLU_EACH_LANE sum[lane] = 1 / sum[lane];
    const DropoutMask mask(problem_.rate, problem_.seed);
    for (int key = 0; key < tokens_; ++key) {
      const auto mask_index =
          static_cast<std::uint32_t>(((first_token_ + key) * problem_.heads + head_) * kLargestAttention + at);
      float* __restrict row = &probs_.at[key][at], * __restrict kept = &kept_.at[key][at];
      ARNLU_EACH_LANE kept[lane] = (row[lane] *= sum[lane]) * mask.factor(mask_index + lane);
    }
  }

  // From the gradients of the kept weights to those of the scores.
  ARNLU_INLINE void softmax_backward(int at) {
    float mean[kLanes] = {};
    for (int key = 0; key < tokens_; ++key) {
      ARNLU_EACH_LANE mean[lane] += score_gradients_.at[key][at + lane] *= kept_.at[key][at + lane];
    }
    for (int key = 0; key < tokens_; ++key) {
      ARNLU_EACH_LANE score_gradients_.at[key][at + lane] -= probs_.at[key][at + lane] * mean[lane];
    }
  }

  Matrix q_{}, k_{}, v_{}, upstream_{}, transposed_{}, probs_{}, kept_{}, score_gradients_{}, result_{};
  const AttentionProblem problem_;
  const int dim_;
  int head_ = 0, tokens_ = 0;
  std::int64_t first_token_ = 0;
};

// Calls finish(head) on each head of each window. No two write the same element, so threads change no result.
template <class Finish>
void for_each_head(const Cpu& cpu, const AttentionProblem& problem, const Finish& finish) {
  with_element_type(problem.dtype, [&]<class T>(T) {
    const int threads = problem.windows > 1 ? cpu.threads : 1;
    std::vector<std::unique_ptr<Head<T>>> heads(threads);
    for (auto& head : heads) head = std::make_unique<Head<T>>(problem);
    on_torch_threads(problem.windows, threads, [&](std::int64_t window, int worker) {
      vectorised(cpu.simd, [&]() ARNLU_LOOP {
        for (int index = 0; index < problem.heads; ++index) {
          heads[worker]->compute_weights(window, index);
          finish(*heads[worker]);
        }
      });
    });
  });
}

}  // namespace

void attention_forward(const Cpu& cpu, const AttentionProblem& problem, void* output) {
  for_each_head(cpu, problem, [&](auto& head) ARNLU_LOOP { head.forward(output); });
}

void attention_backward(const Cpu& cpu, const AttentionProblem& problem, const void* upstream,
                        const std::array<void*, 3>& gradients) {
  for_each_head(cpu, problem, [&](auto& head) ARNLU_LOOP { head.backward(upstream, gradients); });
}

}  // namespace arnlu::losses
