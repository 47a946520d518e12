#include "whisper/encoder.h"

#include <algorithm>

#include "parallel.h"

namespace arnlu::whisper {

Encoder::Encoder(const Parameters& parameters)
    : kernels_(parameters.kernels), shape_(parameters.shape), final_norm_(parameters, "layer_norm") {
  for (int index = 0; index < shape_.layers; ++index) {
    layers_.emplace_back(parameters.within("layers." + std::to_string(index) + "."));
  }
}

void Encoder::encode(float* states, std::span<const float> log_counts, int threads) const {
  const int frames = static_cast<int>(log_counts.size()), dim = shape_.dim;
  const Matrix projected(frames, 3 * dim), attended(frames, dim);
  FrameCache cache(kernels_, shape_, log_counts);
  // A block of frames at a time, so that its states stay in the processor's cache.
  const auto for_each_block = [&](const auto& work) {
    parallel_for(blocks_for(frames), threads,
                 [&](int block) { work(block * kBlock, std::min(kBlock, frames - block * kBlock)); });
  };
  for (const Layer& layer : layers_) {
    for_each_block([&](int first, int rows) {
      layer.project(states + first * dim, rows, projected[first], 1);
      cache.store(first / kBlock, projected[first] + dim, 3 * dim);
    });
    parallel_for(shape_.heads(), threads,
                 [&](int head) { cache.attend(head, projected[0], 3 * dim, frames, attended[0]); });
    for_each_block([&](int first, int rows) {
      layer.add_attended(attended[first], rows, states + first * dim, 1);
      layer.add_feed_forward(states + first * dim, rows, 1);
    });
  }
  for (int frame = 0; frame < frames; ++frame) final_norm_(states + frame * dim, states + frame * dim);
}

}  // namespace arnlu::whisper
