// Finds where the entity boundaries of some gold speech fall in the ASR speech.
//
// One weighted edit-distance alignment of the two covers every entity and the words between them, so entities
// compete for sounds with their neighbours, and their order and nesting are kept by construction.
#pragma once

#include <vector>

#include "align/sounds.h"

namespace arnlu::align {

// A point between two gold sounds where entities end or start.
struct Cut {
  int gold;   // the number of gold sounds before it
  Edge edge;  // what is there, in the gold text
  // The results. ASR sounds in `skipped` come after the entities that end here and before those that start.
  Range skipped = {};
  int cost_before = 0, cost_after = 0;  // of the alignment up to either end of `skipped`
};

class BoundaryFinder {
 public:
  static bool is_affordable(std::size_t gold_sounds, std::size_t cuts, std::size_t asr_sounds);

  // `cuts` are in rising order.
  void locate(std::span<const Sound> gold, std::span<const Sound> asr, std::span<Cut> cuts);

 private:
  static bool locate_if_identical(std::span<const Sound> gold, std::span<const Sound> asr, std::span<Cut> cuts);
  void sound_row(const Sound& sound, const int* above, int* row);
  void cut_row(Edge edge, const std::vector<int>& inserted, const int* above, int* row);
  int cut_cost(Edge gold, int column) const;

  int columns_ = 0;
  std::vector<int> costs_;
  // By ASR sound; the totals are running sums of insertion costs, inside an entity and between entities.
  std::vector<char32_t> letters_;
  std::vector<std::uint8_t> phones_;
  std::vector<Edge> edges_;
  std::vector<int> inside_total_, between_total_;
};

}  // namespace arnlu::align
