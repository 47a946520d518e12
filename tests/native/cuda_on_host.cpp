// The CUDA kernels, compiled for host threads and exported for ctypes. See tests/ops/host_cuda.py.
#include "cuda_on_host.h"

#include "kernels/cosine_kernels.cuh"

using namespace arnlu::losses;

namespace {

struct HostLauncher {
  static constexpr int kMostBlocks = 2;  // so that small problems reach the grid-stride loops

  template <class Kernel, class... Arguments>
  void operator()(Kernel kernel, unsigned blocks, Arguments... arguments) const {
    run_grid(blocks, kBlockThreads, [&] { kernel(arguments...); });
  }
};

}  // namespace

extern "C" void forward(const CosineProblem* problem, float margin, float* loss) {
  launch_forward(HostLauncher{}, *problem, margin, loss);
}

extern "C" void backward(const CosineProblem* problem, const Gradients* gradients) {
  launch_backward(HostLauncher{}, *problem, *gradients);
}
