// A class n-gram model of an application's phrases, which says how much likelier a text is there than at large.
//
// It is a weighted automaton. Words that the phrases lack are as likely as they are at large, and a text may leave the
// domain altogether and come back, so no text is ever ruled out and other speech is scored as it would be anyway.
#pragma once

#include <memory>
#include <span>
#include <unordered_map>

#include "bias/vocabulary.h"

namespace arnlu::bias {

// Some tokens, the last of which has `prob` after the others. What a history's n-grams leave goes to a shorter one.
// A token is a word, "<s>", "</s>", or in the phrases "<3>" for a value of the class with that index.
struct Ngram {
  std::vector<std::string> tokens;
  double prob;
};

using Entries = std::vector<std::pair<Codes, double>>;  // each with its weight

struct ValueClass {
  std::vector<Ngram> ngrams;
  Entries entries;
};

class PhraseModel {
 public:
  // A word or the beginning of one, looked up.
  struct Word {
    Range ids;
    double scale;  // turns its probability in the domain into a ratio
  };

  // A way in which the text may go on, with its share of the probability.
  struct Path {
    int context;
    int resume;  // the phrase's context once the value is over; kNone outside values
    double weight;
  };

  // All that matters of a text, at the end of a word.
  struct Frontier {
    double log_ratio = 0;
    double end_ratio = 1;       // of ending here
    std::vector<Path> known;    // each goes on with one of its context's own words
    std::vector<Path> unknown;  // each goes on with any word, and stays in its context
    double unknown_weight = 0;
  };

  PhraseModel(const std::vector<Ngram>& phrases, const std::vector<ValueClass>& classes, const Entries& anywhere,
              std::shared_ptr<const GeneralWords> general);

  Word look_up(std::string_view word, bool is_whole) const;
  Frontier start() const;
  Frontier after(const Frontier& frontier, const Word& whole_word) const;
  // The `log_ratio` that is to be expected of a word that begins so.
  double look_ahead(const Frontier& frontier, const Word& beginning) const;

 private:
  static constexpr int kNone = -1;
  static constexpr int kOutside = 0;

  struct Arc {
    int word;
    int next;
    double cumulative;  // the probability of this and the context's earlier arcs
  };
  struct Call {  // of a class
    int start;
    int resume;
    double prob;
  };
  struct Context {
    Range arcs, calls;
    int shorter = kNone;  // or with none, any word
    float backoff = 0;
    float end_prob = 0;
  };
  struct Start {
    int context;
    double share;
  };
  struct Ends {
    int start, root;
  };
  using Spelt = std::vector<std::pair<std::vector<std::string>, double>>;

  Ends add_ngrams(const std::vector<Ngram>& ngrams, std::span<const std::vector<Start>> classes);
  int add_entries(const Spelt& entries);
  Frontier opened(std::vector<Path> paths, double log_ratio) const;
  void follow(Path path, bool may_end, Frontier& frontier) const;
  std::span<const Arc> arcs_of(int context, Range ids, double& prob) const;

  std::shared_ptr<const GeneralWords> general_;
  SortedWords words_;
  std::vector<Context> contexts_;
  std::vector<Arc> arcs_;
  std::vector<Call> calls_;
  Ends phrases_{kNone, kNone};
  int anywhere_ = kNone;
  double entry_rate_ = 0;
};

}  // namespace arnlu::bias
