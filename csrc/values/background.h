// How likely some words are if no entry was meant: as a value that is not listed, or as ordinary speech.
#pragma once

#include "values/readings.h"

namespace arnlu::values {

struct Background {
  double log_prob;
  // Whatever was said, a recogniser prefers to write likely words. This is the part of a mishearing's log likelihood
  // that depends only on what was heard. Its weights were fitted by logistic regression, so that scores are calibrated.
  double plausibility;
};

// A letter n-gram model of a catalogue's entries. Values that the list lacks tend to look like those that it has.
class UnlistedModel {
 public:
  explicit UnlistedModel(const Readings& readings);
  Background operator()(Symbols heard) const;

 private:
  struct Counts {
    std::uint32_t as_gram = 0, as_context = 0, followers = 0;
  };
  template <class Use>
  void for_each_gram(Symbols symbols, const Use& use) const;

  int slot_bits_;
  std::vector<Counts> counts_;  // by hash; the few collisions do no harm
};

// Word frequencies. The commoner a word, the likelier that it was rightly heard.
class WordModel {
 public:
  // With no words, every word counts as fairly common.
  explicit WordModel(std::span<const std::pair<Text, double>> counts);
  Background operator()(const Token& token, Symbols symbols) const;
  // How much likelier than most an entry is to come up in speech, as a logarithm, judged by its rarest word.
  double familiarity(Symbols entry) const;

 private:
  struct Slot {
    Key key = 0;
    float frequency = 0;
  };
  std::size_t slot_of(Key key) const;

  std::vector<Slot> slots_;  // an open hash table
  bool knows_words_;
};

}  // namespace arnlu::values
