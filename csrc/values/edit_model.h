// A stochastic edit distance (Ristad and Yianilos 1998): how likely some symbols are to be heard as others.
#pragma once

#include <limits>

#include "values/pronunciation.h"

namespace arnlu::values {

// A row for each class of sound that is said, then one for insertions. A column for each class in which another letter
// is heard, then one for deletions, then one for hearing the same letter.
template <class Cell>
using EditTable = std::vector<std::vector<Cell>>;

// A log probability in fixed point. Its low bits are free, and carry the token at which an alignment began.
using Score = std::int64_t;
constexpr int kTokenBits = 26;
constexpr Score kStepsPerNat = 256, kImpossible = std::numeric_limits<Score>::min() / 2;
Score to_score(double log_prob);
inline double to_log_prob(Score score) { return static_cast<double>(score >> kTokenBits) / kStepsPerNat; }
inline int token_of(Score score) { return static_cast<int>(score & ((Score{1} << kTokenBits) - 1)); }

class EditModel {
 public:
  // Throws std::invalid_argument unless the table has the shape for this many classes.
  EditModel(const EditTable<double>& probs, int classes);

  int nothing() const { return nothing_; }
  int same_letter() const { return same_letter_; }
  double log_prob(int said, int outcome) const { return log_probs_[said][outcome]; }
  // The log probability of each outcome.
  const float* log_probs(int said) const { return log_probs_[said].data(); }

  // log P(heard | said), along the likeliest alignment.
  double viterbi(Symbols said, Symbols heard) const;
  // log P(heard | said), summed over all alignments.
  double forward(Symbols said, Symbols heard) const;

  // The log probability that every symbol is heard as itself.
  double unchanged(Symbols symbols) const;

  // `viterbi` with every stretch of `heard` at once. `row` has a cell for each offset into `heard`. It comes with the
  // score of beginning there, and leaves with the best score of ending there.
  void align(Symbols said, Symbols heard, std::span<Score> row) const;

  EditTable<int> no_counts() const { return EditTable<int>(nothing_ + 1, std::vector<int>(nothing_ + 2)); }
  // Adds the edits of the likeliest alignment to `counts`.
  void count_edits(Symbols said, Symbols heard, EditTable<int>& counts) const;

 private:
  void insert(Symbols heard, std::span<Score> row) const;
  void advance(Symbol said, Symbols heard, std::span<Score> row) const;

  int nothing_, same_letter_;  // the last row and the two last columns
  EditTable<double> probs_;
  EditTable<Score> scores_;
  EditTable<float> log_probs_;
};

}  // namespace arnlu::values
