// Exact Levenshtein alignment of words or characters: the one aligner behind WER, CER and label transfer.
//
// Columns of the edit matrix are held as bit vectors (Myers 1999), 64 rows to a block. Long inputs compute only the
// blocks that can lie on a best path (Ukkonen 1985), so time is O(length * distance / 64). The path is recovered from
// a few saved columns, so memory is linear.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "align/words.h"

namespace arnlu::align {

// A path is a string of these, read from the start of both sequences.
enum Edit : char { kMatch = '=', kSubstitute = 'S', kDelete = 'D', kInsert = 'I' };

// Reuse one for many pairs: it keeps its buffers.
class Levenshtein {
 public:
  using Keys = std::span<const Key>;

  int distance(Keys reference, Keys hypothesis);
  // Appends a cheapest path to `path`, and returns its cost.
  // From the end backwards, ties go to a deletion, then an insertion.
  int align(Keys reference, Keys hypothesis, std::string& path);

 private:
  // Where the matrix rises and falls by one, from each of 64 rows to the next.
  struct Block {
    std::uint64_t rises = ~0ull, falls = 0;
  };
  // The blocks [first, last) of one column, and the cost at the row just above them.
  struct Band {
    int first = 0, last = 0, top_cost = 0;
  };
  struct SavedColumn {
    Band band;
    std::size_t offset;  // in saved_blocks_
  };
  // A cell, and a cost within which it is to be reached.
  struct Goal {
    int row, column, budget;
  };
  struct Occurrence {
    std::uint64_t rows;
    int block;
  };
  struct Carry;

  int solve(Keys reference, Keys hypothesis, bool trace);
  int solve_short(bool trace);
  int solve_long(bool trace);
  void index_reference();
  int sweep(int column, const Goal& goal, int save_every);
  bool narrow_band(int column, const Goal& goal);
  void advance(int column);
  int cost_at(int row) const;
  void save_column();
  int save_interval(int columns) const;
  void trace_saved(int column, Goal& goal, std::size_t first_saved, int save_every);
  template <class BlockAt>
  void trace_back(int column, Goal& goal, const BlockAt& block_at);

  Keys reference_, hypothesis_;
  char* path_ = nullptr;  // written from its end backwards

  Band band_;
  std::vector<Block> blocks_, saved_blocks_;
  std::vector<SavedColumn> saved_;
  std::vector<int> table_, symbol_of_row_, symbol_of_column_, first_occurrence_, last_block_;
  std::vector<Occurrence> occurrences_;
  std::vector<std::uint64_t> equal_;
};

}  // namespace arnlu::align
