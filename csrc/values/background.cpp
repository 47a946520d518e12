#include "values/background.h"

#include <bit>
#include <cmath>

namespace arnlu::values {
namespace {

constexpr int kOrder = 4;
constexpr int kMostSamples = 200'000;  // readings that the n-grams are counted in
constexpr double kBackoff = 8;

// The weights of plausibility.
constexpr double kUnlistedShare = 0.76, kUnlistedPerSymbol = 0.92, kUnlistedPerText = 5.6;
constexpr double kFrequencyShare = 0.61, kPerWord = -2, kPerLetter = 1.42, kPerPossessive = 2, kPerSyllable = 3;
// Past a word's first letters, or a numeral's, length is no more evidence. This only makes up for the cost of matching.
constexpr double kPerFurtherLetter = 0.6;

constexpr double kFamiliarityWeight = 0.3;
// Frequencies of words.
constexpr double kRarest = 1e-8, kTypicalEntry = 1e-7, kFairlyCommon = 1e-5, kOneLetter = 1e-4;
constexpr double kLogPossessive = -4, kLogSyllable = -6;
// Of a Chinese character. Its plausibility makes up for the cost of matching the letters of its pinyin.
constexpr Background kChineseCharacter{-6, 0.5};

constexpr Symbol kEnd{U'\n', kWordGap};

// The probability of a letter about which nothing is known.
double base_prob(Symbol symbol) { return symbol.sound == align::kSyllable ? 1.0 / 1000 : 1.0 / 22; }

}  // namespace

// Calls use(symbol, order, slot of the context, slot of the n-gram) for each symbol and the end, shortest n-gram first.
template <class Use>
void UnlistedModel::for_each_gram(Symbols symbols, const Use& use) const {
  const auto slot = [&](Key hash) { return hash >> (64 - slot_bits_); };
  std::array<Key, kOrder + 1> contexts{};
  for (int order = 1; order < kOrder; ++order) contexts[order] = hash_letters({&kEnd, 1}, order);
  for (std::size_t at = 0; at <= symbols.size(); ++at) {
    const Symbol symbol = at < symbols.size() ? symbols[at] : kEnd;
    std::array<Key, kOrder + 1> grams{};
    for (int order = 0; order < kOrder; ++order) {
      grams[order + 1] = hash_letters({&symbol, 1}, contexts[order]);
      use(symbol, order, slot(contexts[order]), slot(grams[order + 1]));
    }
    contexts = grams;
  }
}

UnlistedModel::UnlistedModel(const Readings& readings)
    : slot_bits_(std::clamp<int>(std::bit_width(readings.total_symbols()) + 4, 10, 20)),
      counts_(std::size_t{1} << slot_bits_) {
  for (int reading = 0; reading < readings.size(); reading += 1 + readings.size() / kMostSamples) {
    for_each_gram(readings[reading], [&](Symbol, int, std::size_t context, std::size_t gram) {
      ++counts_[context].as_context;
      if (counts_[gram].as_gram++ == 0) ++counts_[context].followers;
    });
  }
}

// Witten-Bell interpolation, which leans further on the shorter context than is usual: what was heard is seldom as
// regular as the list.
Background UnlistedModel::operator()(Symbols heard) const {
  double total = 0, prob = 0;
  for_each_gram(heard, [&](Symbol symbol, int order, std::size_t context, std::size_t gram) {
    if (order == 0) prob = base_prob(symbol);
    const double seen = counts_[context].as_context, backoff = kBackoff * (counts_[context].followers + 1);
    prob = (std::min<double>(counts_[gram].as_gram, seen) + backoff * prob) / (seen + backoff);
    if (order == kOrder - 1) total += std::log(prob);
  });
  return {total, kUnlistedShare * total + kUnlistedPerSymbol * heard.size() + kUnlistedPerText};
}

WordModel::WordModel(std::span<const std::pair<Text, double>> counts)
    : slots_(std::bit_ceil(2 * counts.size() + 1)), knows_words_(!counts.empty()) {
  double total = 0;
  for (const auto& [word, count] : counts) total += count;
  align::Words words;
  for (const auto& [word, count] : counts) {
    words.split(word, align::Splitting::kNormalised);
    if (words.size() != 1) continue;
    Slot& slot = slots_[slot_of(words.key(0))];
    slot.key = words.key(0);
    slot.frequency += count / total;
  }
}

std::size_t WordModel::slot_of(Key key) const {
  std::size_t slot = key & (slots_.size() - 1);
  while (slots_[slot].key && slots_[slot].key != key) slot = (slot + 1) & (slots_.size() - 1);
  return slot;
}

Background WordModel::operator()(const Token& token, Symbols symbols) const {
  if (token.is_possessive) return {kLogPossessive, kLogPossessive + kPerPossessive};
  if (symbols.back().sound == align::kCharacter) return kChineseCharacter;
  if (symbols.front().sound == align::kSyllable) return {kLogSyllable, kLogSyllable + kPerSyllable};
  const bool is_counted = knows_words_ && !token.has_digit;
  const double counted = is_counted ? slots_[slot_of(token.key)].frequency : kFairlyCommon;
  // Some lists of words leave out those of one letter.
  const double log_prob = std::log(counted + (symbols.size() == 1 ? kOneLetter : kRarest));
  const int size = static_cast<int>(symbols.size()), telling = std::min(size, token.has_digit ? 4 : 12);
  const double for_length = kPerLetter * telling + kPerFurtherLetter * (size - telling);
  return {log_prob, kFrequencyShare * log_prob + kPerWord + for_length};
}

double WordModel::familiarity(Symbols entry) const {
  if (!knows_words_ || entry.back().sound == align::kCharacter) return 0;
  double rarest = kFairlyCommon;
  for_each_word(entry, [&](Symbols word) {
    std::string spelling = spelling_of(word);
    double frequency = slots_[slot_of(align::key_of(spelling))].frequency;
    if (frequency == 0 && spelling.ends_with('s')) {  // a possessive, which has lost its apostrophe
      spelling.pop_back();
      frequency = std::exp(kLogPossessive) * slots_[slot_of(align::key_of(spelling))].frequency;
    }
    rarest = std::min(rarest, frequency);
  });
  return kFamiliarityWeight * std::log((rarest + kRarest) / kTypicalEntry);
}

}  // namespace arnlu::values
