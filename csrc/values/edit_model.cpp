#include "values/edit_model.h"

#include <cmath>
#include <stdexcept>

namespace arnlu::values {

Score to_score(double log_prob) { return std::llround(log_prob * kStepsPerNat) * (Score{1} << kTokenBits); }

EditModel::EditModel(const EditTable<double>& probs, int classes)
    : nothing_(classes), same_letter_(classes + 1), probs_(probs) {
  const auto is_prob = [](double prob) { return prob > 0 && prob <= 1; };
  const auto is_row = [&](const auto& row) {
    return std::ssize(row) == classes + 2 && std::ranges::all_of(row, is_prob);
  };
  if (std::ssize(probs) != classes + 1 || !std::ranges::all_of(probs, is_row))
    throw std::invalid_argument("the edit table does not hold a probability for every edit");
  for (const auto& row : probs) {
    std::vector<Score>& scores = scores_.emplace_back();
    for (const double prob : row) scores.push_back(to_score(std::log(prob)));
    std::vector<float>& log_probs = log_probs_.emplace_back();
    for (const Score score : scores) log_probs.push_back(static_cast<float>(to_log_prob(score)));
  }
}

void EditModel::insert(Symbols heard, std::span<Score> row) const {
  const Score* insertions = scores_[nothing_].data();
  for (std::size_t at = 0; at < heard.size(); ++at)
    row[at + 1] = std::max(row[at + 1], row[at] + insertions[heard[at].sound]);
}

void EditModel::advance(Symbol said, Symbols heard, std::span<Score> row) const {
  const Score *edits = scores_[said.sound].data(), *insertions = scores_[nothing_].data();
  const Score deletion = edits[nothing_];
  const unsigned same_letter = same_letter_;
  Score diagonal = row[0], left = row[0] += deletion;
  for (std::size_t at = 0; at < heard.size(); ++at) {
    const Symbol symbol = heard[at];
    const Score above = row[at + 1];
    const Score paired = diagonal + edits[symbol.letter == said.letter ? same_letter : symbol.sound];
    row[at + 1] = left = std::max(std::max(paired, above + deletion), left + insertions[symbol.sound]);
    diagonal = above;
  }
}

void EditModel::align(Symbols said, Symbols heard, std::span<Score> row) const {
  insert(heard, row);
  for (const Symbol symbol : said) advance(symbol, heard, row);
}

double EditModel::viterbi(Symbols said, Symbols heard) const {
  thread_local std::vector<Score> row;
  row.assign(heard.size() + 1, kImpossible);
  row[0] = 0;
  align(said, heard, row);
  return to_log_prob(row.back());
}

double EditModel::unchanged(Symbols symbols) const {
  Score total = 0;
  for (const Symbol symbol : symbols) total += scores_[symbol.sound][same_letter_];
  return to_log_prob(total);
}

double EditModel::forward(Symbols said, Symbols heard) const {
  constexpr double kTiny = 1e-100;
  thread_local std::vector<double> buffer;
  buffer.assign(heard.size() + 1, 1);
  const std::span<double> row = buffer;
  const double* insertions = probs_[nothing_].data();
  for (std::size_t at = 0; at < heard.size(); ++at) row[at + 1] = row[at] * insertions[heard[at].sound];
  double log_scale = 0;
  for (const Symbol symbol : said) {
    const double* edits = probs_[symbol.sound].data();
    double diagonal = row[0], left = row[0] *= edits[nothing_], largest = left;
    for (std::size_t at = 0; at < heard.size(); ++at) {
      const double above = row[at + 1];
      const double paired = diagonal * edits[heard[at].letter == symbol.letter ? same_letter_ : +heard[at].sound];
      row[at + 1] = left = paired + above * edits[nothing_] + left * insertions[heard[at].sound];
      largest = std::max(largest, left);
      diagonal = above;
    }
    if (largest < kTiny) {
      for (double& cell : row) cell /= kTiny;
      log_scale += std::log(kTiny);
    }
  }
  // Only a hundred insertions in a row can underflow.
  return row.back() > 0 ? log_scale + std::log(row.back()) : viterbi(said, heard);
}

void EditModel::count_edits(Symbols said, Symbols heard, EditTable<int>& counts) const {
  std::vector<std::vector<Score>> matrix(1, std::vector<Score>(heard.size() + 1, kImpossible));
  matrix[0][0] = 0;
  insert(heard, matrix[0]);
  for (const Symbol symbol : said) {
    matrix.push_back(matrix.back());
    advance(symbol, heard, matrix.back());
  }
  for (std::size_t i = said.size(), j = heard.size(); i > 0 || j > 0;) {
    if (i > 0 && j > 0) {
      const int edit = said[i - 1].letter == heard[j - 1].letter ? same_letter_ : +heard[j - 1].sound;
      if (matrix[i][j] == matrix[i - 1][j - 1] + scores_[said[i - 1].sound][edit]) {
        ++counts[said[--i].sound][edit];
        --j;
        continue;
      }
    }
    if (i > 0 && matrix[i][j] == matrix[i - 1][j] + scores_[said[i - 1].sound][nothing_]) {
      ++counts[said[--i].sound][nothing_];
    } else {
      ++counts[nothing_][heard[--j].sound];
    }
  }
  counts[nothing_][nothing_] += static_cast<int>(said.size()) + 1;  // every run of insertions comes to an end
}

}  // namespace arnlu::values
