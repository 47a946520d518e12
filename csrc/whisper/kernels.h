// The inner loops of Whisper in 8 bits. They are compiled once for each instruction set, and trust their pointers.
#pragma once

#include <cstdint>

namespace arnlu::whisper {

constexpr int kHeadDim = 64;  // in every size of Whisper
constexpr int kBlock = 64;    // columns of a product, frames of attention or logits that are taken together
constexpr int kPanel = 16;    // columns whose weights lie together, four inputs at a time
constexpr float kExcluded = -1e30f;

// Weights have 7 bits, so that AVX2's sums of two products cannot overflow their 16 bits.
constexpr int kLargestWeight = 63;

// An input is `offset + scale * level`, with levels from 0 to 255.
struct InputRange {
  float offset, scale;
};

struct QuantisedRows {
  const std::uint8_t* levels;
  const InputRange* ranges;
  int count, width;
};

// kBlock columns of a linear layer. `levels` is [panel][width / 4][kPanel][4].
struct WeightBlock {
  const std::int8_t* levels;
  const float *scales, *sums, *biases;
};

enum class Finish { kStore, kGelu, kAdd };

// A matrix in bfloat16. Word `i` of a row holds column `i` in its low half, and column `i + 32` in its high half.
struct alignas(64) HalfBlock {
  std::uint32_t words[kBlock][kBlock / 2];
};

// What one head attends to: kBlock frames in each block. `bias` is added to the scores, and fills its last block.
struct Memory {
  const HalfBlock *keys, *values;  // keys are transposed
  const float* bias;
  int blocks;
};

constexpr int kMostQueries = 6;  // at once, which sets the size of `attend`'s scratch

// Widths are multiples of kBlock, and strides are in elements.
struct Kernels {
  // Puts one output's weights into a panel, starting at `levels`. Returns their scale.
  float (*quantise_weights)(const float* weights, int width, std::int8_t* levels, float* sum);
  InputRange (*quantise_input)(const float* input, int width, std::uint8_t* levels);
  void (*multiply)(const QuantisedRows& input, const WeightBlock& weights, Finish finish, float* output, int stride);
  void (*layer_norm)(const float* input, int width, const float* gain, const float* bias, float epsilon, float* output);
  // Packs up to kBlock frames of one head.
  void (*remember)(const float* keys, const float* values, int stride, int frames, HalfBlock& packed_keys,
                   HalfBlock& packed_values);
  // `scratch` has room for kMostQueries rows of scores.
  void (*attend)(const float* queries, int stride, int count, const Memory& memory, float* scratch, float* output,
                 int output_stride);
  // One query of one head, on tokens that each have their key and value at these offsets. `scratch` is whole blocks.
  void (*attend_to_tokens)(const float* query, const float* const* tokens, int count, int key_offset, int value_offset,
                           float* scratch, float* output);
  // Adds `penalties` to the logits, and notes each block's largest.
  void (*penalise)(float* logits, const float* penalties, int blocks, float* peaks);
  // Of exp(logit - peak), over one block.
  float (*sum_of_exponentials)(const float* logits, float peak);
};

extern const Kernels kAvx2Kernels, kAvx512Kernels;

}  // namespace arnlu::whisper
