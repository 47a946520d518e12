// EditModel::viterbi for one heard phrase and many said ones, sixteen cells at a time.
//
// It is an estimate, good enough to choose finalists: costs are bytes, in steps of a third of a nat, and a run of more
// than three insertions is not followed.
#pragma once

#include "values/edit_model.h"

namespace arnlu::values {

class QuickViterbi {
 public:
  using Block = std::uint8_t __attribute__((vector_size(16)));
  static constexpr int kLanes = 16, kMostBlocks = 3;

  static bool suits(Symbols heard);
  QuickViterbi(const EditModel& model, Symbols heard);

  double operator()(Symbols said) const;

 private:
  using Row = std::array<Block, kMostBlocks>;  // a cell for each offset into what was heard
  // Costs leave out that of hearing the same letter, which keeps them within a byte.
  struct SaidClass {
    Row substitutions;
    Block deletion;
    float unchanged;
  };
  template <int kBlocks>
  double align(Symbols said) const;

  int size_;
  Row letters_{}, first_row_, one_insertion_, two_insertions_;
  std::array<SaidClass, kClasses> classes_;
};

}  // namespace arnlu::values
