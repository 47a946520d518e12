// The bonus that a search adds to a text's log-probability, kept up as the text grows by any pieces of UTF-8.
#pragma once

#include <cstdint>

#include "bias/phrase_model.h"

namespace arnlu::bias {

// A model with its weight. It remembers the chunks that it has read, so it serves one thread at a time.
class Scorer {
 public:
  struct Reading {
    std::vector<PhraseModel::Word> whole;
    PhraseModel::Word beginning;  // the last of them, if it should go on
    bool may_go_on = false;
    std::string sounds;
    std::vector<std::uint64_t> word_keys;
  };

  Scorer(PhraseModel model, double weight) : model(std::move(model)), weight(weight) {}

  // Valid until the next call.
  const Reading& read(const Codes& chunk);

  const PhraseModel model;
  const double weight;

 private:
  std::unordered_map<Codes, Reading> readings_;
};

// The beginning of a text. A word's bonus is paid letter by letter, and taken back if it turns into another word.
class Prefix {
 public:
  // The empty text. The scorers' bonuses are added up, and multiplied by `strength`.
  Prefix(const std::vector<std::shared_ptr<Scorer>>& scorers, double strength);

  Prefix after(std::string_view utf8) const;
  double bonus() const { return bonus_; }
  // If the text ends here.
  double final_bonus() const;
  // See rough_sounds.h. There are none with no scorer.
  std::string sounds() const;
  // Equal for texts that differ only in case and punctuation, and that end alike: inside a word, after one, or
  // after a sentence.
  std::uint64_t key() const;
  // Equal for whole texts that are said alike, as "12 oz." and "twelve oz" are. It needs a scorer.
  std::uint64_t final_key() const;

 private:
  struct Node {
    PhraseModel::Frontier frontier;
    std::vector<std::pair<int, std::shared_ptr<Node>>> children;  // by word; most pieces end the same word
    int depth = 0;
  };
  struct Cursor {
    std::shared_ptr<Scorer> scorer;
    std::shared_ptr<Node> node;  // before `chunk_`
  };

  static std::shared_ptr<Node> after_words(const Cursor& cursor, std::span<const PhraseModel::Word> words);
  void append(char32_t code);

  std::vector<Cursor> cursors_;
  Codes chunk_;                 // since the last space
  char32_t partial_ = 0;        // the bits so far of a character that is cut between two pieces
  int missing_bytes_ = 0;       // and how many of its bytes are to come
  std::uint64_t key_ = 0;       // of the letters and digits, and the breaks between them
  char32_t last_break_ = 0;     // that is not yet in `key_`
  std::string sounds_;          // before `chunk_`
  std::uint64_t said_key_ = 0;  // likewise
  double strength_;
  double bonus_ = 0;
};

}  // namespace arnlu::bias
