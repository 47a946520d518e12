// The kernels run between torch's operations, while its OpenMP workers spin and wait for the next. A thread of our own
// would fight them for a core, so the work goes to them. The runtime is the one that torch loaded: we link to none.
#pragma once

#include <dlfcn.h>

#include <atomic>
#include <cstdint>

#include "parallel.h"

namespace arnlu::losses {

// Calls work(task, worker) for each task in [0, tasks), with worker in [0, threads). `work` must not throw.
template <class Work>
void on_torch_threads(std::int64_t tasks, int threads, const Work& work) {
  std::atomic<std::int64_t> next_task{0};
  std::atomic<int> next_worker{0};
  auto drain = [&] {
    const int worker = next_worker++;
    for (std::int64_t task = next_task++; task < tasks; task = next_task++) work(task, worker);
  };
  if (tasks <= 1 || threads <= 1) return drain();
  using Parallel = void (*)(void (*body)(void*), void* data, unsigned threads, unsigned flags);
  static const auto openmp = reinterpret_cast<Parallel>(dlsym(RTLD_DEFAULT, "GOMP_parallel"));
  if (!openmp) return parallel_for(std::min<std::int64_t>(tasks, threads), threads, [&](std::size_t) { drain(); });
  // The whole team is asked for even if tasks are few, since the runtime ends the workers that a region leaves out.
  openmp([](void* data) { (*static_cast<decltype(drain)*>(data))(); }, &drain, threads, 0);
}

constexpr std::int64_t divided_up(std::int64_t count, std::int64_t group) { return (count + group - 1) / group; }

}  // namespace arnlu::losses
