// What a recogniser writes where it heard poorly: words that suit the context, and sound roughly right.
#pragma once

#include "noise/context_model.h"

namespace arnlu::noise {

// Some words in a row that are to be misheard as one.
struct Said {
  std::span<const WordId> words;
  std::u32string_view sounds;
  bool is_unspaced;  // a Chinese character is taken only for others
};

// Keeps buffers, so it serves one thread at a time.
class Guesser {
 public:
  explicit Guesser(const ContextModel& context) : context_(context) {}

  // Up to three words that the user's text has beside one of the neighbours. Empty if none sound near enough.
  std::u32string replacement(const Said& said, Neighbours neighbours, Random& random);
  // A short word that the text has between the neighbours. Empty if there is none.
  std::u32string insertion(Neighbours neighbours, Random& random) const;

 private:
  void propose(int anchor, int direction, const Said& said, WordId far_neighbour);
  void extend(char32_t heard);
  std::u32string spell(std::span<const WordId> phrase) const;

  const ContextModel& context_;
  std::u32string sounds_;         // what was said, in the direction of the search
  std::vector<int> first_costs_;  // of losing each beginning of `sounds_`
  std::vector<int> costs_;        // of hearing each as the proposal so far
  std::vector<std::span<const WordId>> phrases_;
  std::vector<double> bounds_;  // the running sum of their weights
};

}  // namespace arnlu::noise
