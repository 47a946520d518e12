#include "values/channel.h"

#include <cmath>
#include <numbers>

namespace arnlu::values {
namespace {

// Of two entries that are as far from what was heard, the shorter is likelier: recognisers seldom lose sounds.
constexpr double kPerSoundSaid = -0.2;
constexpr double kPhonemesPerLetter = 0.8;

constexpr double kLikeliestMishearing = -1;

double by_letters(double letter_edits, std::size_t letters_said) {
  return kEditWeight * letter_edits + kPerSoundSaid * kPhonemesPerLetter * letters_said;
}

// Words may be alike in spelling or in sound, and either is enough. So most of the weight goes to a soft maximum.
double by_both(double letter_edits, double phoneme_edits, std::size_t phonemes_said) {
  constexpr double kLetterWeight = 0.2, kSoftness = 3;
  const double either = kSoftness * (log_add(letter_edits / kSoftness, phoneme_edits / kSoftness) - std::numbers::ln2);
  return kLetterWeight * letter_edits + (kEditWeight - kLetterWeight) * either + kPerSoundSaid * phonemes_said;
}

}  // namespace

bool same_letters(Symbols a, Symbols b) {
  return std::ranges::equal(a, b, [](Symbol x, Symbol y) { return x.letter == y.letter; });
}

double log_add(double a, double b) { return std::max(a, b) + std::log1p(std::exp(-std::abs(a - b))); }

Channel::Channel(const EditTable<double>& letter_probs, const EditTable<double>& phoneme_probs, double intact_prob,
                 align::Language language, std::shared_ptr<const align::Dictionary> dictionary)
    : letters_(letter_probs, kClasses),
      phonemes_(phoneme_probs, kProminences * kPhonemes.size()),
      log_intact_(std::log(intact_prob)),
      log_misheard_(std::log1p(-intact_prob)),
      language_(language),
      dictionary_(std::move(dictionary)) {}

void Channel::pronounce(Symbols letters, std::vector<Symbol>& phonemes) const {
  phonemes.clear();
  if (dictionary_) to_phonemes(letters, *dictionary_, phonemes);
}

double Channel::edits(Symbols said, Symbols heard_phonemes, double letter_edits) const {
  if (heard_phonemes.empty()) return by_letters(letter_edits, said.size());
  thread_local std::vector<Symbol> said_phonemes;
  pronounce(said, said_phonemes);
  return edits(said, said_phonemes, heard_phonemes, letter_edits);
}

double Channel::edits(Symbols said, Symbols said_phonemes, Symbols heard_phonemes, double letter_edits) const {
  if (said_phonemes.empty() || heard_phonemes.empty()) return by_letters(letter_edits, said.size());
  return by_both(letter_edits, phonemes_.forward(said_phonemes, heard_phonemes), said_phonemes.size());
}

double Channel::bounded(double plausibility, Symbols heard, Symbols heard_phonemes) const {
  const double letter_edits = letters_.unchanged(heard);
  const double no_edits = heard_phonemes.empty()
                              ? by_letters(letter_edits, heard.size())
                              : by_both(letter_edits, phonemes_.unchanged(heard_phonemes), heard_phonemes.size());
  return std::min(plausibility, kLikeliestMishearing - no_edits);
}

double Channel::log_likelihood(double edits, double plausibility, bool is_intact) const {
  const double misheard = log_misheard_ + std::min(edits + plausibility, 0.0);
  return is_intact ? log_add(log_intact_, misheard) : misheard;
}

}  // namespace arnlu::values
