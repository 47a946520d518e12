// The cosine losses on the CPU. Results do not depend on the number of threads.
#include <vector>

#include "kernels/backends.h"
#include "parallel.h"

namespace arnlu::losses {
namespace {

// Calls work(begin, end) on ranges of rows that are each worth starting a thread for.
template <class Work>
void for_row_ranges(const Cpu& cpu, std::int64_t rows, std::int64_t dim, const Work& work) {
  constexpr std::int64_t kTaskElements = 1 << 20;
  const std::int64_t step = std::max<std::int64_t>(1, kTaskElements / std::max<std::int64_t>(dim, 1));
  parallel_for((rows + step - 1) / step, cpu.threads,
               [&](std::int64_t task) { work(task * step, std::min(rows, (task + 1) * step)); });
}

template <class T>
ARNLU_INLINE Products products(const T* a, const T* p, const T* n, std::int64_t dim) {
  Products sums;
  for (std::int64_t i = 0; i < dim; ++i) sums.add(widen(a[i]), widen(p[i]), widen(n[i]));
  return sums;
}

// For each destination, its slots in rising order, as linked lists that end in -1.
struct SlotLists {
  std::vector<std::int64_t> first, next;

  explicit SlotLists(const CosineProblem& problem) : first(problem.destinations(), -1), next(problem.slots()) {
    for (std::int64_t slot = problem.slots(); slot-- > 0;) {
      std::int64_t& head = first[problem.destination_of(slot)];
      next[slot] = head;
      head = slot;
    }
  }
};

// Adds up in float, so that a half-precision gradient is rounded once.
template <class T>
ARNLU_INLINE void write_gradient(const CosineProblem& problem, const SlotLists& lists, std::int64_t slot,
                                 float upstream, float* sum, T* out) {
  const std::int64_t dim = problem.dim;
  if (slot >= 0 && lists.next[slot] < 0) {
    const Contribution<T> part(problem, slot, upstream);
    for (std::int64_t i = 0; i < dim; ++i) out[i] = narrow<T>(part.of(part.a[i], part.p[i], part.n[i]));
    return;
  }
  std::fill_n(sum, dim, 0.0f);
  for (; slot >= 0; slot = lists.next[slot]) {
    const Contribution<T> part(problem, slot, upstream);
    for (std::int64_t i = 0; i < dim; ++i) sum[i] += part.of(part.a[i], part.p[i], part.n[i]);
  }
  for (std::int64_t i = 0; i < dim; ++i) out[i] = narrow<T>(sum[i]);
}

}  // namespace

void cosine_forward(const Cpu& cpu, const CosineProblem& problem, float margin, float* loss) {
  with_element_type(problem.dtype, [&]<class T>(T) {
    for_row_ranges(cpu, problem.terms, problem.dim, [&](std::int64_t begin, std::int64_t end) {
      vectorised(cpu.simd, [&]() ARNLU_LOOP {
        for (std::int64_t i = begin; i < end; ++i) {
          const Products sums = products(problem.row<T>(i, 0), problem.row<T>(i, 1), problem.row<T>(i, 2), problem.dim);
          problem.saved[i] = make_term(sums, problem.arity, margin);
        }
      });
    });
  });
  double total = 0;
  for (std::int64_t i = 0; i < problem.terms; ++i) total += problem.saved[i].loss;
  *loss = static_cast<float>(total * problem.scale);
}

void cosine_backward(const Cpu& cpu, const CosineProblem& problem, const Gradients& gradients) {
  const SlotLists lists(problem);
  with_element_type(problem.dtype, [&]<class T>(T) {
    for_row_ranges(cpu, problem.destinations(), problem.dim, [&](std::int64_t begin, std::int64_t end) {
      std::vector<float> sum(problem.dim);
      vectorised(cpu.simd, [&]() ARNLU_LOOP {
        for (std::int64_t destination = begin; destination < end; ++destination) {
          if (T* out = gradients.row<T>(problem, destination)) {
            write_gradient(problem, lists, lists.first[destination], *gradients.upstream, sum.data(), out);
          }
        }
      });
    });
  });
}

}  // namespace arnlu::losses
