// What a stretch of speech could be taken for: the likely words whose sounds are near.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <unordered_map>

#include "align/dictionary.h"
#include "align/sounds.h"
#include "align/words.h"
#include "noise/random.h"

namespace arnlu::noise {

using align::Key;
using Phones = std::string;  // an align::Phone in each byte

constexpr int kMostParts = 3;  // the words that one may be split into

// What it costs to lose a phone or to add one. Endings such as -s and -ed come and go easily.
int gap_cost(int phone, bool at_end);

class Lexicon {
 public:
  // `dictionary` is in CMUdict's format, and is empty for any language but English. `vocabulary` holds the words that
  // the recogniser can write, with their frequencies.
  Lexicon(std::string dictionary, const std::vector<std::pair<std::u32string, double>>& vocabulary,
          align::Language language);
  Lexicon(const Lexicon&) = delete;

  bool english() const { return language_ == align::Language::kEnglish; }

  // Empty for a word that cannot be pronounced.
  Phones pronounce(const align::Words& words, int word) const;
  // Phrases that sound like a word, by their number of words. A word that cannot be pronounced has none.
  const std::array<Choices, kMostParts>& alikes(const align::Words& words, int word);
  // Single words that sound like a word and the next together.
  const Choices& merged(const align::Words& words, int word);

 private:
  struct Entry {
    std::u32string word;
    Key key;
    float cost;    // of its rarity
    int next = 0;  // the next entry that sounds the same
  };
  struct Node {
    std::array<int, align::kSilent> children{};
    int entry = 0;
  };
  struct Match {
    int end, entry;
    float cost;
  };
  class Search;

  align::Dictionary dictionary_;
  align::Language language_;
  std::vector<Entry> entries_{1};  // 0 stands for none
  std::vector<Node> nodes_{2};     // two tries of pronunciations: of words, and of Chinese characters
  std::unordered_map<Key, std::array<Choices, kMostParts>> alikes_;
  std::unordered_map<Key, Choices> merged_;
};

inline align::Text view(const std::u32string& text) {
  const bool ascii = std::all_of(text.begin(), text.end(), [](char32_t code) { return code < 0x80; });
  return {text.data(), static_cast<int>(text.size()), 4, ascii};
}

}  // namespace arnlu::noise
