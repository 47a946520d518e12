// A list of entries, searched by sound and spelling. It never changes, so any number of threads may search it.
#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "values/background.h"
#include "values/channel.h"
#include "values/gram_index.h"

namespace arnlu::values {

// One way to write an entry: its value, or a synonym.
struct Form {
  Text text;
  int entry;
};

struct Match {
  int form;
  Range characters;
  double score = 0;  // the posterior probability
  double log_likelihood, log_prior;
  double log_background;  // of the same words, if no entry was meant
};

class Catalogue {
 public:
  Catalogue(std::span<const Form> forms, std::span<const double> entry_weights, std::shared_ptr<const Channel> channel);

  // The `limit` entries that the whole of `text` most likely stands for, best first.
  std::vector<Match> search(const Text& text, int limit, double unlisted_prob) const;

  // The stretches of `text` that stand for an entry with at least `min_score`, best first. They may overlap.
  // `rate` is the prior probability that some entry begins at a given word.
  std::vector<Match> find(const Text& text, const WordModel& words, double rate, double min_score) const;

 private:
  struct FormFacts {
    int entry;
    float log_prior;
    Key verbatim;  // a hash of the text as it is written
  };
  class Spotter;

  std::vector<double> letter_edits(std::span<const int> readings, Symbols heard) const;
  std::vector<int> finalists(Symbols heard, int count) const;
  void add_matches(Symbols heard, int limit, double plausibility, std::vector<Match>& matches) const;
  void rank(std::vector<Match>& matches, const Text& text) const;
  void prepare_search() const;

  std::shared_ptr<const Channel> channel_;
  std::vector<Key> fillers_;  // that are words of some entry, as in "Um Qasr"
  std::vector<FormFacts> forms_;
  Readings readings_;
  std::vector<int> form_of_reading_;
  std::optional<GramIndex> index_;  // a short list is read through instead
  // Only `search` needs these, so a list that is made for one call of `find` does not pay for them.
  mutable std::once_flag search_prepared_;
  mutable std::optional<UnlistedModel> unlisted_model_;
  mutable Readings phonemes_;  // of each reading; a long list pronounces only its finalists, at each search
};

}  // namespace arnlu::values
