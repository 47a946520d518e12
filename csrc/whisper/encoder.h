// The layers of Whisper's encoder, after its convolutions and positions.
#pragma once

#include "whisper/layers.h"

namespace arnlu::whisper {

class Encoder {
 public:
  explicit Encoder(const Parameters& parameters);
  int dim() const { return shape_.dim; }
  // In place, on one clip. A frame counts in attention as exp(its log count) frames.
  void encode(float* states, std::span<const float> log_counts, int threads) const;

 private:
  const Kernels& kernels_;
  Shape shape_;
  std::vector<Layer> layers_;
  LayerNorm final_norm_;
};

}  // namespace arnlu::whisper
