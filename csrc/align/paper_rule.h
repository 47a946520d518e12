// The AR-NLU paper's rule: a span is accepted if its Levenshtein distance to the entity is at most half the entity's
// length. Both are compared without case, accents and punctuation.
#pragma once

#include "align/pairing.h"

namespace arnlu::align {

class PaperRule {
 public:
  // `words` are the gold words of each entity. Transfers whose entities have none are left as they are.
  void transfer(Pairing& pairing, std::span<const Entity> entities, std::span<const Range> words,
                std::span<Transfer> out);

 private:
  Transfer search(Pairing& pairing, Range characters, Range words);

  std::vector<Key> entity_, candidate_;
  std::vector<char> claimed_;  // by ASR word
};

}  // namespace arnlu::align
