// An inverted index of sound n-grams. It shortlists the readings that are worth aligning with what was heard.
#pragma once

#include "values/readings.h"

namespace arnlu::values {

class GramIndex {
 public:
  // Buffers that one thread reuses.
  struct Ballot {
    std::vector<std::int16_t> votes, sample;
    std::vector<std::uint32_t> grams;
    std::vector<std::pair<std::int16_t, int>> leaders;
  };

  explicit GramIndex(const Readings& readings);

  // Appends about `count` readings: those that share the most with `heard`. Rare n-grams count for more, and those of a
  // reading that were not heard count against it.
  void shortlist(Symbols heard, int count, Ballot& ballot, std::vector<int>& out) const;
  // Appends the readings whose letters have this hash.
  void spelt_as(Key letters, std::vector<int>& out) const;

 private:
  void grams_of(Symbols symbols, std::vector<std::uint32_t>& grams) const;

  int bucket_bits_;
  std::vector<std::size_t> starts_;  // of each bucket in postings_
  std::vector<int> postings_;
  std::vector<std::uint8_t> weights_;    // of each bucket
  std::vector<std::int16_t> handicaps_;  // each reading's votes before any is cast
  std::vector<std::pair<Key, int>> by_letters_;
};

}  // namespace arnlu::values
