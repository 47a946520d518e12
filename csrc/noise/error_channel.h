// Mishears a text word by word. What happens to a word depends on the word, on its neighbours, and on what happened
// to the one before.
#pragma once

#include "noise/guessing.h"
#include "noise/lexicon.h"
#include "noise/rewriter.h"

namespace arnlu::noise {

enum Outcome { kRight, kReplaced, kDeleted, kPadded /* right, with words inserted beside it */, kOutcomes };
using Odds = std::array<double, kOutcomes>;

struct WordErrorModel {
  Odds odds;         // multiplies those of the context
  Choices heard_as;  // known replacements
  double novelty;    // the weight, beside those, of one that is found by its sound
};

// arnlu/simulation/profile.py describes each field.
struct Profile {
  std::array<std::array<Odds, 2>, kOutcomes + 1> contexts;
  std::unordered_map<Key, WordErrorModel> word_models;
  WordErrorModel other;
  Choices inserted;
  std::array<double, kMostParts> parts;
  double guess_share;
};

// Keeps buffers and a cache, so it serves one thread at a time.
class ErrorChannel {
 public:
  ErrorChannel(Lexicon& lexicon, const ContextModel& context, Profile profile, Casing casing)
      : lexicon_(lexicon), context_(context), guesser_(context), profile_(std::move(profile)), casing_(casing) {}

  // `scale` multiplies the odds of every error.
  void corrupt(const align::Words& words, Random random, double scale, Rewriter& rewriter);

 private:
  Outcome decide(int word, int previous, const WordErrorModel& word_model, double scale, Random& random) const;
  Range changeable(int word) const;
  std::u32string mishear(int& word, const WordErrorModel& word_model, Random& random);
  std::u32string guess(int& word, Random& random);
  std::u32string padding(Neighbours neighbours, Random& random);
  const std::u32string& draw_fitting(const Choices& choices, int draws, Neighbours neighbours, Random& random);
  std::span<const WordId> ids_of(const std::u32string& phrase);
  bool joins_next(int word) const;
  std::u32string misspell(Range range, Random& random) const;
  void write_gap(int last_written, int word);

  Lexicon& lexicon_;
  const ContextModel& context_;
  Guesser guesser_;
  const Profile profile_;
  const Casing casing_;
  const align::Words* words_ = nullptr;
  Rewriter* rewriter_ = nullptr;
  std::vector<WordId> ids_;  // of the row's words, and then a boundary
  WordId last_heard_ = kBoundary;
  align::Words phrase_words_;
  std::vector<WordId> phrase_ids_;
};

}  // namespace arnlu::noise
