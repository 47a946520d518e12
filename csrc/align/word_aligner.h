// Aligns two transcripts word by word, for error rates.
//
// Words can be compared by what was said. "42" and "forty two" are then one phrase with no error, which counts as
// many words as the reference wrote, so that a rate's denominator does not depend on the hypothesis.
#pragma once

#include "align/levenshtein.h"
#include "align/passage_language.h"

namespace arnlu::align {

enum class Comparison {
  kVerbatim = static_cast<int>(Splitting::kVerbatim),
  kBare = static_cast<int>(Splitting::kBare),
  kNormalised = static_cast<int>(Splitting::kNormalised),
  kSpoken,  // normalised words, of which values are equal if they are said alike
};

// Edits beside those of levenshtein.h. A phrase that is said alike is a kPhrase for the first word of each side, then
// one edit for each further word of the hypothesis, then one for each further word of the reference.
enum PhraseEdit : char { kPhrase = '~', kRestOfHypothesis = 'h', kRestOfReference = 'r' };

inline bool takes_reference(char edit) { return edit != kInsert && edit != kRestOfHypothesis; }
inline bool takes_hypothesis(char edit) { return edit != kDelete && edit != kRestOfReference; }
inline bool is_in_phrase(char edit) { return edit >= kRestOfHypothesis; }
inline bool is_error(char edit) { return edit != kMatch && !is_in_phrase(edit); }

struct EditCounts {
  std::int32_t matches, substitutions, deletions, insertions;
};

// Reuse one for many pairs: it keeps its buffers.
class WordAligner {
 public:
  explicit WordAligner(Comparison comparison, LanguageChoice language = {})
      : comparison_(comparison), language_(std::move(language)) {}

  // Splits both texts, and appends their path to `path`.
  EditCounts align(const Text& reference_text, const Text& hypothesis_text, std::string& path);

  Words reference, hypothesis;

 private:
  // Some words of one side, read aloud.
  struct Reading {
    struct Word {
      int begin = 0;  // in `letters`
      bool is_literal = true;
      bool can_end_phrase = true;  // "$5" cannot in "$5 million", since its "dollars" is still to come
    };
    void read(const Words& words, Range range, const english::TermBag& other, std::span<const Key> other_words);

    Speech speech;
    std::string letters;
    std::vector<Key> numerals;  // by letter, as in SaidWord
    std::vector<Word> words;    // and one more, for the end
  };
  // The cheapest way to align the words from one pair of indices on.
  struct Cell {
    int cost;
    char edit;
    int reference_words, hypothesis_words;  // that the edit takes
  };

  bool forgive_phrases(std::string& path, std::size_t start, int bridge);
  bool realign(Range reference_words, Range hypothesis_words, int cost, std::string& path);
  Cell shortest_phrase(int reference_word, int hypothesis_word) const;

  Comparison comparison_;
  LanguageChoice language_;
  PassageReading reading_;
  Levenshtein aligner_;
  Reading said_, heard_;
  std::vector<Cell> cells_;
  std::string old_path_;
};

}  // namespace arnlu::align
