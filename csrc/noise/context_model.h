// What a recogniser that was adapted to the user's text would expect: a bigram model, and the sentences behind it.
//
// The rows that are misheard are often among those sentences, while a real recogniser has not met what it hears. So a
// pair of words that only one sentence has gives those words no more support than a pair that none has.
#pragma once

#include <span>
#include <unordered_map>
#include <unordered_set>

#include "noise/lexicon.h"
#include "noise/rewriter.h"

namespace arnlu::noise {

using WordId = std::int32_t;
constexpr WordId kUnseen = 0;
constexpr WordId kBoundary = 1;  // before the first word of a sentence, and after the last

// The words on either side of a word or a gap.
struct Neighbours {
  WordId left, right;
};

// How much likelier each error is between some neighbours than it is for the same word elsewhere.
struct Pressure {
  float replace = 1, drop = 1, pad = 1;
};

class ContextModel {
 public:
  struct Word {
    std::u32string spelling;  // in lower case
    std::u32string sounds;    // phones, or else letters; empty for a word that is never guessed, such as "$40"
    bool is_unspaced = false;
    std::vector<int> occurrences = {};
    float backoff = 1;
    Pressure mean_pressure = {};
  };

  // Add every sentence, and then call `finish`. Copies of a sentence count once.
  void add(const align::Words& words, const Lexicon& lexicon, Casing casing);
  void finish();

  WordId id(Key key) const;
  const Word& operator[](WordId id) const { return words_[id]; }
  // The sentences one after another, with a boundary before and after each. `Word::occurrences` are offsets in it.
  std::span<const WordId> text() const { return text_; }

  // How much likelier `second` is after `first` than at large, tempered as a recogniser tempers its language model.
  float fit(WordId first, WordId second) const;
  Pressure pressure(WordId word, Neighbours neighbours) const;
  // A word that some sentence has between the neighbours, drawn by its count. kUnseen if there is none.
  WordId draw_between(Neighbours neighbours, Random& random) const;

 private:
  struct Pair {
    int count = 0;
    Range between;  // in `between_`
    float fit = 0;
    float support = 1;  // of its two words against error
    float pull = 1;     // on a word between them, to be dropped
    float pad = 1;
  };

  const Pair& pair(WordId first, WordId second) const;
  Pressure raw_pressure(WordId word, Neighbours neighbours) const;
  void count_pairs();
  void estimate_fits();
  void average_pressures();

  std::vector<Word> words_{2};
  std::unordered_map<Key, WordId> ids_;
  std::vector<WordId> text_{kBoundary};
  std::unordered_set<Key> sentences_;
  std::unordered_map<std::uint64_t, Pair> pairs_;
  std::vector<WordId> between_;
};

// A word's phones, or its letters if it has no pronunciation. Empty if it has more than letters and apostrophes.
std::u32string sounds_of(const align::Words& words, int word, const Lexicon& lexicon, Casing casing);

}  // namespace arnlu::noise
