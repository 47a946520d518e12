#include "whisper/ranking.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>
#include <vector>

namespace arnlu::whisper {
namespace {

constexpr float kNegligible = 20;  // a whole vocabulary this far below the best has a probability of 1 in 10,000

// A value that at least `count` logits reach: each block has one as large as its peak.
float lower_bound(std::vector<float> peaks, std::size_t count) {
  if (count > peaks.size()) return -INFINITY;
  std::nth_element(peaks.begin(), peaks.begin() + count - 1, peaks.end(), std::greater{});
  return peaks[count - 1];
}

}  // namespace

float rank_tokens(const Kernels& kernels, float* logits, std::span<const float> penalties,
                  std::span<std::int64_t> tokens) {
  const int blocks = static_cast<int>(penalties.size() / kBlock);
  std::vector<float> peaks(blocks);
  kernels.penalise(logits, penalties.data(), blocks, peaks.data());
  const float peak = *std::max_element(peaks.begin(), peaks.end()), bound = lower_bound(peaks, tokens.size());
  std::vector<std::pair<float, int>> candidates;  // negated, so that ties go to the first token
  float sum = 0;
  for (int block = 0; block < blocks; ++block) {
    if (peaks[block] > peak - kNegligible) sum += kernels.sum_of_exponentials(logits + block * kBlock, peak);
    if (peaks[block] < bound) continue;
    for (int token = block * kBlock; token < (block + 1) * kBlock; ++token) {
      if (logits[token] >= bound) candidates.emplace_back(-logits[token], token);
    }
  }
  const std::size_t count = std::min(tokens.size(), candidates.size());  // fewer only if some are NaN
  std::partial_sort(candidates.begin(), candidates.begin() + count, candidates.end());
  for (std::size_t rank = 0; rank < tokens.size(); ++rank) tokens[rank] = rank < count ? candidates[rank].second : 0;
  return peak + std::log(std::max(sum, 1.f));
}

}  // namespace arnlu::whisper
