// Word and character errors, summed over rows.
#pragma once

#include <unordered_map>

#include "align/pairing.h"
#include "align/word_aligner.h"

namespace arnlu::align {

struct Counts {
  std::int64_t words = 0, substitutions = 0, deletions = 0, insertions = 0, characters = 0, character_errors = 0;

  void add_path(std::string_view path);
};

// A deletion has no `asr` word, and an insertion no `gold` word.
struct Confusion {
  std::string gold, asr;
  std::int64_t count = 0;
};

// One for each thread.
class ErrorCounter {
 public:
  explicit ErrorCounter(Comparison comparison, LanguageChoice language = {})
      : words_(comparison, std::move(language)) {}

  void add(const Row& row);

  Counts total;
  std::vector<Counts> by_label;  // over the words that entities touch
  std::unordered_map<Key, Confusion> confusions;

 private:
  // Where an edit is in the path, and how many gold and ASR words come before it.
  struct Step {
    int edit, gold, asr;
  };

  void add_confusion(int gold_word, int asr_word);
  void add_characters(Step first, int end, Counts& counts);
  void compare_letters(Range gold, Range asr, Counts& counts);
  void add_entity(const Entity& entity);

  WordAligner words_;
  Levenshtein aligner_;
  std::string path_;
  std::vector<Step> steps_;  // by gold word
  std::vector<Key> gold_letters_, asr_letters_;
};

}  // namespace arnlu::align
