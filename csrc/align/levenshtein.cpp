#include "align/levenshtein.h"

#include <bit>
#include <cstring>
#include <numeric>

namespace arnlu::align {
namespace {

constexpr int kRows = 64;             // to a block, and also the columns between two narrowings of the band
constexpr int kFanOut = 32;           // columns saved over a stretch that is too large to save whole
constexpr int kSavedWhole = 1 << 14;  // blocks

int blocks_for(int rows) { return (rows + kRows - 1) / kRows; }
std::size_t slot_of(Key key, int bits) { return key * 0x9e3779b97f4a7c15 >> (64 - bits); }

}  // namespace

// How the row above a block changed from the last column to this one. The top row always rises.
struct Levenshtein::Carry {
  std::uint64_t rise = 1, fall = 0;

  Block next(Block block, std::uint64_t equal) {
    const std::uint64_t free = equal | fall;
    const std::uint64_t diagonal = (((free & block.rises) + block.rises) ^ block.rises) | free | block.falls;
    const std::uint64_t rises = block.falls | ~(diagonal | block.rises), falls = diagonal & block.rises;
    const std::uint64_t rises_above = rises << 1 | rise, falls_above = falls << 1 | fall;
    rise = rises >> 63;
    fall = falls >> 63;
    return {falls_above | ~(diagonal | rises_above), rises_above & diagonal};
  }
};

namespace {

template <class Block>
int change(const Block& block, int rows = kRows) {
  const std::uint64_t mask = rows >= kRows ? ~0ull : (1ull << rows) - 1;
  return std::popcount(block.rises & mask) - std::popcount(block.falls & mask);
}

}  // namespace

int Levenshtein::distance(Keys reference, Keys hypothesis) { return solve(reference, hypothesis, false); }

int Levenshtein::align(Keys reference, Keys hypothesis, std::string& path) {
  const std::size_t start = path.size();
  path.append(reference.size() + hypothesis.size(), kMatch);
  path_ = path.data() + path.size();
  const int cost = solve(reference, hypothesis, true);
  path.erase(start, path_ - path.data() - start);
  return cost;
}

int Levenshtein::solve(Keys reference, Keys hypothesis, bool trace) {
  std::size_t prefix = 0, suffix = 0;
  const std::size_t shorter = std::min(reference.size(), hypothesis.size());
  while (prefix < shorter && reference[prefix] == hypothesis[prefix]) ++prefix;
  while (prefix + suffix < shorter && reference.rbegin()[suffix] == hypothesis.rbegin()[suffix]) ++suffix;
  reference_ = reference.subspan(prefix, reference.size() - prefix - suffix);
  hypothesis_ = hypothesis.subspan(prefix, hypothesis.size() - prefix - suffix);

  if (trace) path_ -= suffix;  // the path starts out as all matches
  int cost = static_cast<int>(reference_.size() + hypothesis_.size());
  if (!reference_.empty() && !hypothesis_.empty()) {
    cost = reference_.size() <= kRows ? solve_short(trace) : solve_long(trace);
  } else if (trace) {
    std::fill_n(path_ -= cost, cost, reference_.empty() ? kInsert : kDelete);
  }
  if (trace) path_ -= prefix;
  return cost;
}

// Walks from the goal back to `column`, and moves the goal there. block_at(column, block) reads the matrix.
template <class BlockAt>
void Levenshtein::trace_back(int column, Goal& goal, const BlockAt& block_at) {
  auto [row, at, cost] = goal;
  char* path = path_;
  while (at > column && row > 0) {
    const unsigned block = (row - 1u) / kRows, bit = (row - 1u) % kRows;
    Edit edit = kDelete;
    if (block_at(at, block).rises >> bit & 1) {
      --row;
    } else if (block_at(--at, block).falls >> bit & 1) {
      edit = kInsert;
    } else {
      edit = reference_[--row] == hypothesis_[at] ? kMatch : kSubstitute;
    }
    *--path = edit;
    cost -= edit != kMatch;
  }
  for (; at > column; --at, --cost) *--path = kInsert;
  for (; at == 0 && row > 0; --row, --cost) *--path = kDelete;
  path_ = path;
  goal = {row, at, cost};
}

// Most sentences: one block, and a table of the reference that fits on the stack.
int Levenshtein::solve_short(bool trace) {
  const int rows = static_cast<int>(reference_.size()), columns = static_cast<int>(hypothesis_.size());
  std::uint8_t table[256] = {};
  Key keys[kRows + 1];
  std::uint64_t rows_of[kRows + 1];
  // An empty slot leads to entry 0, which is set to the key that is sought: one test then ends the probing.
  const auto find = [&](Key key) -> std::uint8_t& {
    keys[0] = key;
    auto slot = static_cast<std::uint8_t>(slot_of(key, 8));
    while (keys[table[slot]] != key) ++slot;
    return table[slot];
  };
  rows_of[0] = 0;
  for (int row = 0; row < rows; ++row) {
    std::uint8_t& entry = find(reference_[row]);
    keys[row + 1] = reference_[row];
    rows_of[row + 1] = rows_of[entry] | 1ull << row;
    entry = static_cast<std::uint8_t>(row + 1);
  }

  if (blocks_.size() <= hypothesis_.size()) blocks_.resize(columns + 1);
  Block* const matrix = blocks_.data();
  Block block = matrix[0] = Block{};
  for (int column = 0; column < columns; ++column) {
    matrix[column + 1] = block = Carry{}.next(block, rows_of[find(hypothesis_[column])]);
  }
  if (!trace) return columns + change(block, rows);
  Goal goal{rows, columns, 0};
  trace_back(0, goal, [matrix](int column, unsigned) { return matrix[column]; });
  return -goal.budget;
}

int Levenshtein::solve_long(bool trace) {
  index_reference();
  const int rows = static_cast<int>(reference_.size()), columns = static_cast<int>(hypothesis_.size());
  const int most = std::max(rows, columns), least = std::abs(rows - columns);
  for (Goal goal{rows, columns, std::min(most, least + 4 * kRows)};;) {
    blocks_.assign(blocks_for(rows), Block{});
    band_ = {0, blocks_for(rows), 0};
    saved_.clear();
    saved_blocks_.clear();
    const int save_every = trace ? save_interval(columns) : 0;
    const int reached = sweep(0, goal, save_every);
    if (reached == columns && cost_at(rows) <= goal.budget) {
      const int cost = goal.budget = cost_at(rows);
      if (trace) trace_saved(0, goal, 0, save_every);
      return cost;
    }
    // The budget ran out at `reached`: expect errors to go on at that rate.
    const double growth = std::clamp(1.25 * columns / std::max(reached, 1), 1.5, 16.0);
    goal.budget = static_cast<int>(std::min<double>(most, least + (goal.budget - least) * growth));
  }
}

// Numbers the reference's distinct keys, and lists for each the blocks where it occurs.
void Levenshtein::index_reference() {
  const int rows = static_cast<int>(reference_.size());
  const int bits = std::bit_width(static_cast<unsigned>(rows)) + 1;
  table_.assign(std::size_t{1} << bits, -1);
  const auto find = [&](Key key) -> int& {  // the first row that has the key
    std::size_t slot = slot_of(key, bits);
    while (table_[slot] >= 0 && reference_[table_[slot]] != key) slot = (slot + 1) & (table_.size() - 1);
    return table_[slot];
  };
  symbol_of_row_.resize(rows);
  last_block_.assign(1, -1);  // symbol 0 is any key that the reference lacks
  first_occurrence_.assign(3, 0);
  for (int row = 0; row < rows; ++row) {
    int& first = find(reference_[row]);
    if (first < 0) {
      symbol_of_row_[first = row] = static_cast<int>(last_block_.size());
      last_block_.push_back(-1);
      first_occurrence_.push_back(0);
    }
    const int symbol = symbol_of_row_[row] = symbol_of_row_[first];
    first_occurrence_[symbol + 2] += last_block_[symbol] != row / kRows;
    last_block_[symbol] = row / kRows;
  }
  // A counting sort: entry symbol + 1 is that symbol's cursor, and ends as the next one's start.
  std::partial_sum(first_occurrence_.begin(), first_occurrence_.end(), first_occurrence_.begin());
  occurrences_.assign(first_occurrence_.back(), {});
  std::fill(last_block_.begin(), last_block_.end(), -1);
  for (int row = 0; row < rows; ++row) {
    const int symbol = symbol_of_row_[row];
    int& cursor = first_occurrence_[symbol + 1];
    cursor += last_block_[symbol] != row / kRows;
    occurrences_[cursor - 1].block = last_block_[symbol] = row / kRows;
    occurrences_[cursor - 1].rows |= 1ull << row % kRows;
  }
  symbol_of_column_.resize(hypothesis_.size());
  for (std::size_t column = 0; column < hypothesis_.size(); ++column) {
    const int first = find(hypothesis_[column]);
    symbol_of_column_[column] = first < 0 ? 0 : symbol_of_row_[first];
  }
  equal_.assign(blocks_for(rows), 0);
}

// Moves the band from `column` towards the goal, and returns the column at which the budget ran out, if it did.
int Levenshtein::sweep(int column, const Goal& goal, int save_every) {
  for (int done = 0, until_save = 0; column < goal.column; ++column, ++done) {
    if (done % kRows == 0 && !narrow_band(column, goal)) return column;
    if (save_every && until_save-- == 0) {
      save_column();
      until_save = save_every - 1;
    }
    advance(column);
  }
  if (save_every == 1) save_column();
  return column;
}

// A cell can be on a path within the budget only if its cost, plus its distance from the goal's diagonal, is. Down
// a column that sum falls until the diagonal and rises after it, and along any diagonal it never falls. So the live
// cells are one run of rows, whose lower end moves down by at most a row for each column.
bool Levenshtein::narrow_band(int column, const Goal& goal) {
  const int diagonal = goal.row - (goal.column - column);
  const auto is_dead = [&](int row, int cost) { return cost + std::abs(row - diagonal) > goal.budget; };
  const int nearest = std::max(diagonal, 0);
  if (is_dead(nearest, cost_at(nearest))) return false;

  auto& [first, last, top_cost] = band_;
  while (kRows * (first + 1) <= diagonal && is_dead(kRows * (first + 1), top_cost + change(blocks_[first]))) {
    top_cost += change(blocks_[first++]);
  }
  const int limit = std::max(blocks_for(goal.row), first + 1);
  int block = first + 1;
  for (int cost = top_cost; block < std::min(last, limit); ++block) {
    cost += change(blocks_[block - 1]);
    if (kRows * block >= diagonal && is_dead(kRows * block, cost)) break;
  }
  last = block;
  if (last < limit) blocks_[last++] = Block{};  // room for the next 64 columns
  return true;
}

void Levenshtein::advance(int column) {
  const int symbol = symbol_of_column_[column], first = band_.first, last = band_.last;
  const Occurrence* occurrence = occurrences_.data() + first_occurrence_[symbol];
  const Occurrence* const end = occurrences_.data() + first_occurrence_[symbol + 1];
  // A binary search for the band's first block, with no branch on the data.
  auto count = end - occurrence;
  for (; count > 1; count -= count / 2) occurrence += occurrence[count / 2 - 1].block < first ? count / 2 : 0;
  if (count) occurrence += occurrence->block < first;
  std::uint64_t* const equal = equal_.data();
  for (; occurrence != end && occurrence->block < last; ++occurrence) equal[occurrence->block] = occurrence->rows;

  Block* const blocks = blocks_.data();
  Carry carry;
  for (int block = first; block < last; ++block) {
    blocks[block] = carry.next(blocks[block], equal[block]);
    equal[block] = 0;
  }
  ++band_.top_cost;
}

int Levenshtein::cost_at(int row) const {
  int cost = band_.top_cost;
  for (int block = band_.first; kRows * block < row; ++block) cost += change(blocks_[block], row - kRows * block);
  return cost;
}

void Levenshtein::save_column() {
  saved_.push_back({band_, saved_blocks_.size()});
  saved_blocks_.insert(saved_blocks_.end(), blocks_.begin() + band_.first, blocks_.begin() + band_.last);
}

int Levenshtein::save_interval(int columns) const {
  const bool fits = columns <= kRows || std::int64_t{columns} * (band_.last - band_.first + 1) <= kSavedWhole;
  return fits ? 1 : kRows * blocks_for((columns + kFanOut - 1) / kFanOut);
}

// Traces from the goal back to `column`, given the columns that a sweep over that stretch saved. Between two saved
// columns the goal's exact cost is known, which makes the second sweep's band very narrow.
void Levenshtein::trace_saved(int column, Goal& goal, std::size_t first_saved, int save_every) {
  if (save_every == 1) {
    return trace_back(column, goal, [&](int at, int block) {
      const auto& [band, offset] = saved_[first_saved + at - column];
      return block >= band.first && block < band.last ? saved_blocks_[offset + block - band.first] : Block{};
    });
  }
  for (std::size_t index = saved_.size(); index-- > first_saved;) {
    const auto [band, offset] = saved_[index];
    std::copy_n(saved_blocks_.begin() + offset, band.last - band.first, blocks_.begin() + band.first);
    band_ = band;
    saved_.resize(index);
    saved_blocks_.resize(offset);
    const int start = column + static_cast<int>(index - first_saved) * save_every;
    narrow_band(start, goal);
    const int interval = save_interval(goal.column - start);
    sweep(start, goal, interval);
    trace_saved(start, goal, index, interval);
  }
}

}  // namespace arnlu::align
