// From one beam's logits to its likeliest tokens, without sorting the vocabulary.
#pragma once

#include <span>

#include "whisper/kernels.h"

namespace arnlu::whisper {

// Adds `penalties`, which is whole blocks, to the logits. Fills `tokens` with the likeliest in order, and returns what
// must be taken from a logit to make it a log-probability.
float rank_tokens(const Kernels& kernels, float* logits, std::span<const float> penalties,
                  std::span<std::int64_t> tokens);

}  // namespace arnlu::whisper
