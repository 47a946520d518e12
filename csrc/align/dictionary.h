// A pronouncing dictionary in CMUdict's format.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "align/words.h"

namespace arnlu::align {

class Dictionary {
 public:
  explicit Dictionary(std::string text);

  bool empty() const { return text_.empty(); }
  // A word's first pronunciation, such as "L IY1 D Z". Empty if it is not listed.
  std::string_view arpabet(Key word) const;

 private:
  struct Listing {
    Key key;
    std::uint32_t begin, size;  // of its ARPAbet in the text; a free slot begins at 0
  };
  std::size_t slot_of(Key key) const;

  std::string text_;
  std::vector<Listing> listings_;  // an open hash table: filling a std::unordered_map was half of a short run
};

}  // namespace arnlu::align
