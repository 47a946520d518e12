// The CUDA kernels of the cosine losses, and the shape of their launches.
//
// There are no atomics, and every sum is taken in a fixed order, so results are always deterministic.
// The tests compile this same file for host threads: keep to the primitives in tests/native/cuda_on_host.h.
#pragma once

#include <algorithm>

#include "kernels/cosine.h"

namespace arnlu::losses {

constexpr int kWarp = 32;
constexpr int kBlockWarps = 4;
constexpr int kBlockThreads = kWarp * kBlockWarps;
constexpr unsigned kAllLanes = 0xffffffffu;
constexpr int kVectorBytes = 16;

// What one lane moves in one load or store.
template <class T, int Width>
struct alignas(sizeof(T) * Width) Pack {
  T values[Width];
};

template <int Width, class T>
__device__ Pack<T, Width> load(const T* from) {
  return *reinterpret_cast<const Pack<T, Width>*>(from);
}

__device__ inline float warp_sum(float value) {
  for (int distance = kWarp / 2; distance > 0; distance /= 2) value += __shfl_xor_sync(kAllLanes, value, distance);
  return value;
}

__device__ inline std::int64_t first_task() { return std::int64_t{blockIdx.x} * kBlockWarps + threadIdx.x / kWarp; }
__device__ inline std::int64_t task_stride() { return std::int64_t{gridDim.x} * kBlockWarps; }

// One warp a term.
template <class T, int Width>
__global__ void term_kernel(const __grid_constant__ CosineProblem problem, float margin) {
  const int lane = threadIdx.x % kWarp;
  for (std::int64_t term = first_task(); term < problem.terms; term += task_stride()) {
    // An index that lives on the device cannot be checked on the host without waiting for it.
    if (!problem.in_bounds(term)) {
      if (lane == 0) problem.saved[term] = Term{NAN, {}};
      continue;
    }
    const T *a = problem.row<T>(term, 0), *p = problem.row<T>(term, 1), *n = problem.row<T>(term, 2);
    Products sums;
    for (std::int64_t column = lane * Width; column < problem.dim; column += kWarp * Width) {
      const auto x = load<Width>(a + column), y = load<Width>(p + column), z = load<Width>(n + column);
      for (int i = 0; i < Width; ++i) sums.add(widen(x.values[i]), widen(y.values[i]), widen(z.values[i]));
    }
    sums = {warp_sum(sums.aa), warp_sum(sums.pp), warp_sum(sums.nn), warp_sum(sums.ap), warp_sum(sums.an)};
    if (lane == 0) problem.saved[term] = make_term(sums, problem.arity, margin);
  }
}

// One block in all.
static __global__ void total_kernel(const Term* terms, std::int64_t count, float scale, float* loss) {
  __shared__ float warp_totals[kBlockWarps];
  float sum = 0;
  for (std::int64_t term = threadIdx.x; term < count; term += kBlockThreads) sum += terms[term].loss;
  sum = warp_sum(sum);
  if (threadIdx.x % kWarp == 0) warp_totals[threadIdx.x / kWarp] = sum;
  __syncthreads();
  if (threadIdx.x == 0) {
    for (int warp = 1; warp < kBlockWarps; ++warp) sum += warp_totals[warp];
    *loss = sum * scale;
  }
}

// The first position in `order` whose slot's destination is not below `destination`.
__device__ inline std::int64_t first_position(const CosineProblem& problem, const std::int64_t* order,
                                              std::int64_t destination) {
  std::int64_t low = 0, high = problem.slots();
  while (low < high) {
    const std::int64_t middle = (low + high) / 2;
    if (problem.destination_of(order[middle]) < destination) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

// Calls visit(slot), on the whole warp and in rising order, for each slot that adds to `destination`.
template <class Visit>
__device__ void for_each_slot(const CosineProblem& problem, const std::int64_t* order, std::int64_t destination,
                              const Visit& visit) {
  if (!problem.index) {
    visit(destination);
  } else if (order) {
    for (std::int64_t position = first_position(problem, order, destination);
         position < problem.slots() && problem.destination_of(order[position]) == destination; ++position) {
      visit(order[position]);
    }
  } else {  // few slots: looking at 32 at a time costs less than a sort would
    for (std::int64_t base = 0; base < problem.slots(); base += kWarp) {
      const std::int64_t slot = base + threadIdx.x % kWarp;
      unsigned found = __ballot_sync(kAllLanes, slot < problem.slots() && problem.destination_of(slot) == destination);
      for (; found; found &= found - 1) visit(base + __ffs(found) - 1);
    }
  }
}

// One warp for each stretch of kWarp * Width columns of each gradient row.
template <class T, int Width>
__global__ void gradient_kernel(const __grid_constant__ CosineProblem problem,
                                const __grid_constant__ Gradients gradients, std::int64_t stretches) {
  const float upstream = *gradients.upstream;
  for (std::int64_t task = first_task(); task < problem.destinations() * stretches; task += task_stride()) {
    const std::int64_t destination = task / stretches;
    T* out = gradients.row<T>(problem, destination);
    if (!out) continue;
    const std::int64_t column = (task % stretches * kWarp + threadIdx.x % kWarp) * Width;
    const bool in_row = column < problem.dim;  // lanes past the end stay, for the ballot
    float sums[Width] = {};
    for_each_slot(problem, gradients.order, destination, [&](std::int64_t slot) {
      if (!in_row || !problem.in_bounds(slot / problem.arity)) return;
      const Contribution<T> part(problem, slot, upstream);
      const auto x = load<Width>(part.a + column), y = load<Width>(part.p + column), z = load<Width>(part.n + column);
      for (int i = 0; i < Width; ++i) sums[i] += part.of(x.values[i], y.values[i], z.values[i]);
    });
    if (in_row) {
      Pack<T, Width> result;
      for (int i = 0; i < Width; ++i) result.values[i] = narrow<T>(sums[i]);
      *reinterpret_cast<Pack<T, Width>*>(out + column) = result;
    }
  }
}

// Whether every row of the inputs and of the gradients starts and ends on a vector boundary.
inline bool is_vector_aligned(const CosineProblem& problem, const Gradients& gradients, std::size_t element_bytes) {
  std::uintptr_t bits = problem.dim * element_bytes;
  for (int matrix = 0; matrix < problem.matrices; ++matrix) {
    bits |= reinterpret_cast<std::uintptr_t>(problem.data[matrix]) | problem.stride[matrix] * element_bytes |
            reinterpret_cast<std::uintptr_t>(gradients.data[matrix]);
  }
  return bits % kVectorBytes == 0;
}

// A Launcher has `kMostBlocks`, and a call (kernel, blocks, arguments...) that starts blocks of kBlockThreads.
template <class Launcher>
unsigned blocks_for(std::int64_t warps) {
  return static_cast<unsigned>(std::min<std::int64_t>((warps + kBlockWarps - 1) / kBlockWarps, Launcher::kMostBlocks));
}

template <class Launcher>
void launch_forward(const Launcher& launch, const CosineProblem& problem, float margin, float* loss) {
  if (problem.terms > 0) {
    with_element_type(problem.dtype, [&](auto element) {
      using T = decltype(element);
      const auto wide = term_kernel<T, kVectorBytes / sizeof(T)>, plain = term_kernel<T, 1>;
      launch(is_vector_aligned(problem, {}, sizeof(T)) ? wide : plain, blocks_for<Launcher>(problem.terms), problem,
             margin);
    });
  }
  launch(total_kernel, 1, problem.saved, problem.terms, problem.scale, loss);
}

template <class Launcher>
void launch_backward(const Launcher& launch, const CosineProblem& problem, const Gradients& gradients) {
  if (problem.destinations() == 0 || problem.dim == 0) return;
  with_element_type(problem.dtype, [&](auto element) {
    using T = decltype(element);
    constexpr int kWidth = kVectorBytes / sizeof(T);
    const auto wide = gradient_kernel<T, kWidth>, plain = gradient_kernel<T, 1>;
    const bool aligned = is_vector_aligned(problem, gradients, sizeof(T));
    const std::int64_t columns = kWarp * (aligned ? kWidth : 1), stretches = (problem.dim + columns - 1) / columns;
    launch(aligned ? wide : plain, blocks_for<Launcher>(problem.destinations() * stretches), problem, gradients,
           stretches);
  });
}

}  // namespace arnlu::losses
