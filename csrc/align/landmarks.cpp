#include "align/landmarks.h"

#include <bit>

namespace arnlu::align {
namespace {

constexpr std::size_t kExactWords = 1000;
constexpr std::size_t kPhraseWords = 5;
constexpr int kLeastGap = 32;       // words between two cuts
constexpr int kNeighbourGap = 500;  // within which another landmark can vouch for one

struct Landmark {
  int gold, asr;
};

// Phrases that occur exactly once on each side, in gold order. Sampling one in eight by content keeps them paired.
std::vector<Landmark> unique_phrases(Levenshtein::Keys gold, Levenshtein::Keys asr) {
  std::vector<std::pair<Key, int>> phrases;  // ASR indices are stored as ~index, and so sort first
  for (const bool is_gold : {true, false}) {
    const auto words = is_gold ? gold : asr;
    for (int at = 0; at + kPhraseWords <= words.size(); ++at) {
      Key key = 0;
      for (const Key word : words.subspan(at, kPhraseWords)) key = std::rotl(key, 11) + word;
      if (key % 8 == 0) phrases.emplace_back(key, is_gold ? at : ~at);
    }
  }
  std::sort(phrases.begin(), phrases.end());
  std::vector<Landmark> shared;
  for (std::size_t begin = 0, end = 0; begin < phrases.size(); begin = end) {
    while (end < phrases.size() && phrases[end].first == phrases[begin].first) ++end;
    if (end - begin == 2 && phrases[begin].second < 0 && phrases[begin + 1].second >= 0) {
      shared.push_back({phrases[begin + 1].second, ~phrases[begin].second});
    }
  }
  std::sort(shared.begin(), shared.end(), [](Landmark a, Landmark b) { return a.gold < b.gold; });
  return shared;
}

// The longest run of them that is in order on the ASR side too.
std::vector<Landmark> longest_chain(const std::vector<Landmark>& shared) {
  std::vector<int> ends, previous(shared.size());
  for (std::size_t i = 0; i < shared.size(); ++i) {
    const auto slot =
        std::partition_point(ends.begin(), ends.end(), [&](int end) { return shared[end].asr < shared[i].asr; });
    previous[i] = slot == ends.begin() ? -1 : slot[-1];
    (slot == ends.end() ? ends.emplace_back() : *slot) = static_cast<int>(i);
  }
  std::vector<Landmark> chain;
  for (int i = ends.empty() ? -1 : ends.back(); i >= 0; i = previous[i]) chain.push_back(shared[i]);
  std::reverse(chain.begin(), chain.end());
  return chain;
}

}  // namespace

void align_between_landmarks(Levenshtein& aligner, Levenshtein::Keys gold, Levenshtein::Keys asr, std::string& path) {
  Landmark done{0, 0};
  if (std::min(gold.size(), asr.size()) > kExactWords) {
    const std::vector<Landmark> chain = longest_chain(unique_phrases(gold, asr));
    // A phrase can be shared by chance, so a landmark counts only if those on either side of it agree.
    const auto agree = [](Landmark a, Landmark b) {
      return b.gold - a.gold < kNeighbourGap && std::abs((b.gold - a.gold) - (b.asr - a.asr)) <= 8;
    };
    for (std::size_t i = 1; i + 1 < chain.size(); ++i) {
      const Landmark next = chain[i];
      if (next.gold - done.gold < kLeastGap || !agree(chain[i - 1], next) || !agree(next, chain[i + 1])) continue;
      aligner.align(gold.subspan(done.gold, next.gold - done.gold), asr.subspan(done.asr, next.asr - done.asr), path);
      done = next;
    }
  }
  aligner.align(gold.subspan(done.gold), asr.subspan(done.asr), path);
}

}  // namespace arnlu::align
