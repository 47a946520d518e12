// The noisy channel: how likely a phrase is to be heard as some other words.
//
// It weighs two views of them. Spelling needs no dictionary, and is quick enough to try on many entries. Phonemes show
// that "Cherny" and "journey" are close.
#pragma once

#include <memory>

#include "values/edit_model.h"
#include "values/phonemes.h"

namespace arnlu::values {

// Errors come in bursts, so edits are weaker evidence than the product of their probabilities.
constexpr double kEditWeight = 0.62;

class Channel {
 public:
  // A phrase is heard letter for letter with `intact_prob`, and otherwise goes through the edits.
  // There is no dictionary unless the language is English.
  Channel(const EditTable<double>& letter_probs, const EditTable<double>& phoneme_probs, double intact_prob,
          align::Language language, std::shared_ptr<const align::Dictionary> dictionary);

  align::Language language() const { return language_; }
  const EditModel& letters() const { return letters_; }
  const EditModel& phonemes() const { return phonemes_; }
  // Empty if there are none to be had.
  void pronounce(Symbols letters, std::vector<Symbol>& phonemes) const;

  // The evidence of the edits from `said` to `heard`, given the log probability of those between their letters.
  // With no phonemes, it is estimated from the letters alone.
  double edits(Symbols said, Symbols heard_phonemes, double letter_edits) const;
  // The same, where `said` has been pronounced already.
  double edits(Symbols said, Symbols said_phonemes, Symbols heard_phonemes, double letter_edits) const;
  // A Background's plausibility, lowered where it would make even the nearest mishearing all but certain.
  double bounded(double plausibility, Symbols heard, Symbols heard_phonemes) const;
  // log P(heard | said).
  double log_likelihood(double edits, double plausibility, bool is_intact) const;

 private:
  EditModel letters_, phonemes_;
  double log_intact_, log_misheard_;
  align::Language language_;
  std::shared_ptr<const align::Dictionary> dictionary_;
};

bool same_letters(Symbols a, Symbols b);
double log_add(double a, double b);

}  // namespace arnlu::values
