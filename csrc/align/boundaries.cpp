#include "align/boundaries.h"

namespace arnlu::align {
namespace {

constexpr std::size_t kMostCells = 1 << 21;
constexpr int kForbidden = 1 << 26;

int substitution(const Sound& gold, char32_t letter, std::uint8_t phone) {
  return gold.letter == letter ? 0 : kConfusion[gold.phone][phone];
}

}  // namespace

bool BoundaryFinder::is_affordable(std::size_t gold_sounds, std::size_t cuts, std::size_t asr_sounds) {
  return (gold_sounds + 2 * cuts + 1) * (asr_sounds + 1) <= kMostCells;
}

// An ASR word is cut open only as far as the gold word was, except between a letter, a digit and a sign.
int BoundaryFinder::cut_cost(Edge gold, int column) const {
  const Edge asr = edges_[column];
  if (asr == Edge::kWord) return 0;
  if (asr == Edge::kSeam) return gold == Edge::kWord ? 8 : 0;
  if (asr == Edge::kClitic) return gold == Edge::kWord ? kForbidden : 0;
  return asr == Edge::kLetter && gold == Edge::kLetter ? 2 : kForbidden;
}

// Rows hold each cost less that of inserting every ASR sound up to its column. An insertion is then free, which
// leaves a single `min` on the path from one cell to the next.
void BoundaryFinder::sound_row(const Sound& sound, const int* above, int* row) {
  const char32_t* const letters = letters_.data();
  const std::uint8_t* const phones = phones_.data();
  const int* const total = inside_total_.data();
  const Sound gold = sound;
  int best = row[0] = above[0] + gold.weight;
  for (int column = 1, end = columns_; column < end; ++column) {
    const int paired = above[column - 1] + substitution(gold, letters[column - 1], phones[column - 1]) -
                       (total[column] - total[column - 1]);
    row[column] = best = std::min(best, std::min(paired, above[column] + gold.weight));
  }
}

// Enters the row at a column where a span may end, then inserts ASR sounds at the costs whose totals are `inserted`.
void BoundaryFinder::cut_row(Edge edge, const std::vector<int>& inserted, const int* above, int* row) {
  int best = kForbidden;
  for (int column = 0; column < columns_; ++column) {
    const int rebase = inside_total_[column] - inserted[column];
    best = std::min(best, above[column] + cut_cost(edge, column) + rebase);
    row[column] = best - rebase;
  }
}

// Most often the two sides differ only in writing, as "5%" and "five percent" do, and there is nothing to search.
bool BoundaryFinder::locate_if_identical(std::span<const Sound> gold, std::span<const Sound> asr, std::span<Cut> cuts) {
  auto cut = cuts.begin();
  for (int said = 0, heard = 0;; ++said) {
    const bool is_over = heard == std::ssize(asr);
    for (; cut != cuts.end() && cut->gold == said; ++cut) {
      if (!is_over && asr[heard].edge != Edge::kWord) return false;
      *cut = {said, cut->edge, {heard, heard}};
    }
    if (said == std::ssize(gold)) return is_over;
    if (!is_over && asr[heard].letter == gold[said].letter) {
      ++heard;
    } else if (gold[said].weight) {
      return false;
    }
  }
}

void BoundaryFinder::locate(std::span<const Sound> gold, std::span<const Sound> asr, std::span<Cut> cuts) {
  if (locate_if_identical(gold, asr, cuts)) return;
  columns_ = static_cast<int>(asr.size()) + 1;
  for (auto* totals : {&inside_total_, &between_total_}) {
    totals->resize(columns_);
    (*totals)[0] = 0;
  }
  letters_.resize(columns_);
  phones_.resize(columns_);
  edges_.resize(columns_);
  for (std::size_t i = 0; i < asr.size(); ++i) {
    letters_[i] = asr[i].letter;
    phones_[i] = asr[i].phone;
    edges_[i] = asr[i].edge;
    inside_total_[i + 1] = inside_total_[i] + asr[i].weight;
    // An extra word is likelier beside an entity than at its edge.
    between_total_[i + 1] = between_total_[i] + (asr[i].weight * 6 + 9) / 10;
  }
  edges_.front() = edges_.back() = Edge::kWord;

  const std::size_t cells = (gold.size() + 2 * cuts.size() + 1) * columns_;
  if (costs_.size() < cells) costs_.resize(cells);
  int* row = costs_.data();
  std::fill_n(row, columns_, 0);
  auto cut = cuts.begin();
  for (std::size_t done = 0;; ++done) {
    for (; cut != cuts.end() && cut->gold == static_cast<int>(done); ++cut, row += 2 * columns_) {
      cut_row(cut->edge, between_total_, row, row + columns_);
      cut_row(cut->edge, inside_total_, row + columns_, row + 2 * columns_);
    }
    if (done == gold.size()) break;
    sound_row(gold[done], row, row + columns_);
    row += columns_;
  }

  int column = columns_ - 1, done = static_cast<int>(gold.size());
  const auto leave_cut_row = [&](Edge edge) {
    while (row[column] != row[column - columns_] + cut_cost(edge, column)) --column;
    row -= columns_;
  };
  while (cut != cuts.begin()) {
    if (cut[-1].gold == done) {
      --cut;
      leave_cut_row(cut->edge);
      cut->skipped.end = column;
      cut->cost_after = row[column] + inside_total_[column] + cut_cost(cut->edge, column);
      leave_cut_row(cut->edge);
      cut->skipped.begin = column;
      cut->cost_before = row[column] + inside_total_[column];
      continue;
    }
    const Sound& sound = gold[done - 1];
    const int* above = row - columns_;
    if (column > 0 && row[column] == above[column - 1] +
                                         substitution(sound, letters_[column - 1], phones_[column - 1]) -
                                         asr[column - 1].weight) {
      --column;
    } else if (row[column] != above[column] + sound.weight) {
      --column;
      continue;
    }
    --done;
    row -= columns_;
  }
}

}  // namespace arnlu::align
