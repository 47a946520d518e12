// Queues the kernels on the caller's device and stream. Nothing here allocates or waits.
#include <cuda_runtime.h>

#include <string>

#include "kernels/backends.h"
#include "kernels/cosine_kernels.cuh"

namespace arnlu::losses {
namespace {

void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // clears it, so that a later launch is not blamed
  throw std::runtime_error(std::string("CUDA: ") + cudaGetErrorString(status));
}

struct StreamLauncher {
  static constexpr int kMostBlocks = 1 << 20;
  cudaStream_t stream;

  // The static runtime is not torch's, and has to be told the device. The gateway restores the caller's afterwards.
  explicit StreamLauncher(const Cuda& cuda) : stream(reinterpret_cast<cudaStream_t>(cuda.stream)) {
    check(cudaSetDevice(cuda.device));
  }

  template <class Kernel, class... Arguments>
  void operator()(Kernel kernel, unsigned blocks, Arguments... arguments) const {
    kernel<<<blocks, kBlockThreads, 0, stream>>>(arguments...);
    check(cudaGetLastError());
  }
};

}  // namespace

void cosine_forward(const Cuda& cuda, const CosineProblem& problem, float margin, float* loss) {
  launch_forward(StreamLauncher(cuda), problem, margin, loss);
}

void cosine_backward(const Cuda& cuda, const CosineProblem& problem, const Gradients& gradients) {
  launch_backward(StreamLauncher(cuda), problem, gradients);
}

}  // namespace arnlu::losses
