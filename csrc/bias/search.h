// The parts of beam searches that consult a bias.
#pragma once

#include "bias/prefix.h"

namespace arnlu::bias {

using Pieces = std::vector<std::string>;  // each token's UTF-8

// A beam with one more token.
struct Extension {
  double score;     // with the bonus, and less the cost of its sounds
  double log_prob;  // the recogniser's own
  int parent;
  int token;
  Prefix prefix;
};

struct Beam {
  const Prefix* prefix;
  double log_prob;
  std::span<const std::int64_t> tokens;  // that may come next
  std::span<const float> log_probs;
};

struct Limits {
  std::size_t count;
  double reach;         // a token is tried only if it would come this near the best, with its beam's bonus so far
  double nats_a_sound;  // that differs from the recogniser's own text
  double most_cost;     // of those sounds and of being less likely than that text, together
};

// One step of a search over tokens: the best extensions, best first, and then the one that the recogniser finds
// likeliest, if it is not among them. Any token that has no piece ends the text.
// `unbiased` is the recogniser's own text if that has ended. Until then, the likeliest extension stands for it.
std::vector<Extension> extend(std::span<const Beam> beams, const Pieces& pieces, const Beam* unbiased,
                              const Limits& limits);

struct CtcHypothesis {
  std::vector<int> units;
  double log_prob;  // of the paths that the search saw
  Prefix prefix;
};

// CTC's prefix beam search (Hannun et al. 2014). `log_probs` holds each frame's units.
std::vector<CtcHypothesis> search_ctc(std::span<const float> log_probs, const Pieces& pieces, int blank,
                                      const Prefix& start, std::size_t width, double reach);

}  // namespace arnlu::bias
