#include "noise/guessing.h"

#include <cmath>

namespace arnlu::noise {
namespace {

using align::kSilent;

// Costs are on the aligner's scale, where losing a consonant costs 10.
constexpr int kUnlikeCost = 16, kLetterCost = 8, kFreeInsertionCost = 10;
constexpr int kCostMargin = 15;  // a phrase may cost this much more than losing every sound would
constexpr double kReplacementScale = 0.2, kInsertionScale = 0.1;  // from a cost to a negative log weight
constexpr double kFurtherWordBonus = 0.7;                         // makes up for the cost of a longer phrase
constexpr int kProposals = 12, kInsertionTries = 8;
constexpr std::size_t kMostSounds = 32;

// Every letter has the index after the phones'.
int index_of(char32_t sound) { return static_cast<int>(std::min<char32_t>(sound, kSilent)); }

int loss_cost(char32_t sound) {
  static const auto costs = [] {
    std::array<int, kSilent + 1> table;
    for (int phone = 0; phone < kSilent; ++phone) table[phone] = gap_cost(phone, false);
    table[kSilent] = kLetterCost;
    return table;
  }();
  return costs[index_of(sound)];
}

int loss_cost(std::u32string_view sounds) {
  int cost = 0;
  for (const char32_t sound : sounds) cost += loss_cost(sound);
  return cost;
}

// Counted from the first item, or with a `direction` of -1 from the last.
template <class Items>
auto nth(const Items& items, std::size_t index, int direction) {
  return items[direction > 0 ? index : items.size() - 1 - index];
}

}  // namespace

// To draw an occurrence of a neighbour is to draw what lies beside it by its probability there. What is left to weigh
// is the sound, and the fit to the other neighbour.
std::u32string Guesser::replacement(const Said& said, Neighbours neighbours, Random& random) {
  if (said.sounds.size() > kMostSounds) return {};
  phrases_.assign(1, {});  // no guess
  bounds_.assign(1, std::exp(-kReplacementScale * loss_cost(said.sounds)));
  for (const int direction : {1, -1}) {
    sounds_.clear();
    first_costs_.assign(1, 0);
    for (std::size_t at = 0; at < said.sounds.size(); ++at) {
      sounds_ += nth(said.sounds, at, direction);
      first_costs_.push_back(first_costs_.back() + loss_cost(sounds_.back()));
    }
    const auto [near, far] = direction > 0 ? neighbours : Neighbours{neighbours.right, neighbours.left};
    const std::vector<int>& occurrences = context_[near].occurrences;
    const int count = static_cast<int>(occurrences.size());
    for (int drawn = 0; drawn < std::min(count, kProposals); ++drawn)
      propose(occurrences[count <= kProposals ? drawn : random.below(count)], direction, said, far);
  }
  const auto chosen = std::upper_bound(bounds_.begin(), bounds_.end() - 1, random.uniform() * bounds_.back());
  return spell(phrases_[chosen - bounds_.begin()]);
}

// Weighs the one, two and three words that follow `anchor` in the text, or with a `direction` of -1 precede it.
void Guesser::propose(int anchor, int direction, const Said& said, WordId far_neighbour) {
  const std::span<const WordId> text = context_.text();
  const int said_length = first_costs_.back();
  costs_ = first_costs_;
  // The first cost is that of adding the whole phrase, and so is its length.
  for (int count = 1; count <= kMostParts && costs_.front() <= said_length; ++count) {
    const int far_end = anchor + direction * count;
    if (far_end < 0 || far_end >= std::ssize(text)) return;
    const WordId word = text[far_end];
    const std::u32string& heard = context_[word].sounds;
    if (heard.empty() || heard.size() > kMostSounds || context_[word].is_unspaced != said.is_unspaced) return;
    // The phrase is to be wrong at both of its ends, and not to say the far neighbour twice.
    if (word == far_neighbour || word == nth(said.words, 0, -direction)) return;
    if (count == 1 && word == nth(said.words, 0, direction)) return;
    for (std::size_t at = 0; at < heard.size(); ++at) extend(nth(heard, at, direction));
    if (costs_.back() > said_length + kCostMargin) continue;
    const float fit = direction > 0 ? context_.fit(word, far_neighbour) : context_.fit(far_neighbour, word);
    phrases_.push_back(text.subspan(direction > 0 ? anchor + 1 : far_end, count));
    bounds_.push_back(bounds_.back() +
                      fit * std::exp(kFurtherWordBonus * (count - 1) - kReplacementScale * costs_.back()));
  }
}

// One more column of the table of edit distances.
void Guesser::extend(char32_t heard) {
  const auto& confusions = align::kConfusion[index_of(heard)];
  const int added = loss_cost(heard);
  int diagonal = costs_[0], above = costs_[0] += added;
  for (std::size_t at = 0; at < sounds_.size(); ++at) {
    const bool are_phones = heard < kSilent && sounds_[at] < kSilent;
    const int confusion = sounds_[at] == heard ? 0 : are_phones ? confusions[sounds_[at]] : kUnlikeCost;
    const int lost = first_costs_[at + 1] - first_costs_[at], beside = costs_[at + 1];
    costs_[at + 1] = above = std::min({diagonal + confusion, beside + added, above + lost});
    diagonal = beside;
  }
}

std::u32string Guesser::spell(std::span<const WordId> phrase) const {
  std::u32string text;
  for (const WordId word : phrase) {
    if (!text.empty() && !context_[word].is_unspaced) text += U' ';
    text += context_[word].spelling;
  }
  return text;
}

std::u32string Guesser::insertion(Neighbours neighbours, Random& random) const {
  for (int tries = 0; tries < kInsertionTries; ++tries) {
    const ContextModel::Word& word = context_[context_.draw_between(neighbours, random)];
    const double prob = std::exp(-kInsertionScale * (loss_cost(word.sounds) - kFreeInsertionCost));
    if (!word.sounds.empty() && random.uniform() < prob) return word.spelling;
  }
  return {};
}

}  // namespace arnlu::noise
