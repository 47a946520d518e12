// A stand-in for the CUDA primitives that the kernels use, so that their own source can run with no GPU.
//
// Each CUDA thread is a host thread. Blocks run one after another, which lets a static variable play shared memory.
// Lanes meet only at the warp primitives, so a kernel that leaves a lane out of one stops here, as it might on a
// device.
#pragma once

#include <barrier>
#include <deque>
#include <thread>
#include <vector>

#define __global__
#define __device__
#define __grid_constant__
#define __shared__ static

struct HostWarp {
  std::barrier<> meet{32};
  float values[32];
};

struct HostIndex {
  unsigned x;
};

inline thread_local HostIndex threadIdx, blockIdx, gridDim;
inline thread_local HostWarp* host_warp;
inline thread_local std::barrier<>* host_block;

// Every lane offers a value; `read` then sees all 32.
template <class Read>
auto exchange_in_warp(float value, const Read& read) {
  host_warp->values[threadIdx.x % 32] = value;
  host_warp->meet.arrive_and_wait();
  const auto result = read(host_warp->values);
  host_warp->meet.arrive_and_wait();
  return result;
}

inline float __shfl_xor_sync(unsigned, float value, int distance) {
  return exchange_in_warp(value, [&](const float* values) { return values[threadIdx.x % 32 ^ distance]; });
}

inline unsigned __ballot_sync(unsigned, bool vote) {
  return exchange_in_warp(vote, [](const float* votes) {
    unsigned bits = 0;
    for (int lane = 0; lane < 32; ++lane) bits |= unsigned{votes[lane] != 0} << lane;
    return bits;
  });
}

inline int __ffs(unsigned bits) { return __builtin_ffs(static_cast<int>(bits)); }
inline void __syncthreads() { host_block->arrive_and_wait(); }

template <class Body>
void run_grid(unsigned blocks, unsigned threads, const Body& body) {
  std::barrier<> block(threads);
  std::deque<HostWarp> warps(threads / 32);
  std::vector<std::jthread> pool;
  for (unsigned thread = 0; thread < threads; ++thread) {
    pool.emplace_back([&, thread] {
      threadIdx = {thread}, gridDim = {blocks}, host_warp = &warps[thread / 32], host_block = &block;
      for (blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x) {
        body();
        block.arrive_and_wait();
      }
    });
  }
}
