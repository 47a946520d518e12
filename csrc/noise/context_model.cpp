#include "noise/context_model.h"

#include <bit>
#include <cmath>

namespace arnlu::noise {
namespace {

using align::Kind;

constexpr float kDiscount = 0.75f;
// Exponents, which temper a ratio of probabilities or of counts.
constexpr float kFitPower = 0.85f, kSupportPower = 0.25f, kPullPower = 0.3f, kPadPower = 0.8f;

std::uint64_t pair_key(WordId first, WordId second) { return static_cast<std::uint64_t>(first) << 32 | second; }

std::u32string lower_case(const align::Words& words, int word, Casing casing) {
  std::u32string letters;
  for (int at = words[word].begin; at < words[word].end; ++at) letters += casing.lower(words.text()[at]);
  return letters;
}

}  // namespace

std::u32string sounds_of(const align::Words& words, int word, const Lexicon& lexicon, Casing casing) {
  for (int at = words[word].begin; at < words[word].end; ++at) {
    const char32_t code = words.text()[at];
    const Kind kind = align::kind_of(code);
    const bool is_letter = kind == Kind::kLetter || kind == Kind::kUnspaced || kind == Kind::kMark;
    if (!is_letter && code != '\'' && code != U'’') return {};
  }
  const Phones phones = lexicon.pronounce(words, word);
  return phones.empty() ? lower_case(words, word, casing) : std::u32string(phones.begin(), phones.end());
}

void ContextModel::add(const align::Words& words, const Lexicon& lexicon, Casing casing) {
  Key sentence = 0;
  for (const Key key : words.keys()) sentence = std::rotl(sentence, 23) * 0x9e3779b97f4a7c15 + key;
  if (!words.size() || !sentences_.insert(sentence).second) return;
  for (int word = 0; word < words.size(); ++word) {
    const auto [known, is_new] = ids_.try_emplace(words.key(word), static_cast<WordId>(words_.size()));
    if (is_new) {
      const bool is_unspaced = align::kind_of(words.text()[words[word].begin]) == Kind::kUnspaced;
      words_.push_back({lower_case(words, word, casing), sounds_of(words, word, lexicon, casing), is_unspaced});
    }
    text_.push_back(known->second);
  }
  text_.push_back(kBoundary);
}

void ContextModel::finish() {
  sentences_ = {};
  for (int at = 0; at < std::ssize(text_); ++at) words_[text_[at]].occurrences.push_back(at);
  count_pairs();
  estimate_fits();
  average_pressures();
}

void ContextModel::count_pairs() {
  pairs_.reserve(text_.size());
  std::vector<std::pair<Range*, WordId>> middles;
  for (std::size_t at = 1; at < text_.size(); ++at) {
    ++pairs_[pair_key(text_[at - 1], text_[at])].count;
    if (text_[at] == kBoundary) continue;
    Range& between = pairs_[pair_key(text_[at - 1], text_[at + 1])].between;
    ++between.end;
    middles.emplace_back(&between, text_[at]);
  }
  // Each range is empty at first, and lies at the end of its room. It then grows downwards.
  int filled = 0;
  for (auto& [key, pair] : pairs_) pair.between.begin = pair.between.end = filled += pair.between.end;
  between_.resize(filled);
  for (const auto& [between, word] : middles) between_[--between->begin] = word;
}

// Interpolated absolute discounting.
void ContextModel::estimate_fits() {
  const auto count_of = [&](WordId word) { return static_cast<float>(words_[word].occurrences.size()); };
  std::vector<int> followers(words_.size());
  for (const auto& [key, pair] : pairs_) followers[key >> 32] += pair.count > 0;
  const auto backoff = [&](WordId word) { return followers[word] ? kDiscount * followers[word] / count_of(word) : 1; };
  for (WordId word = 0; word < std::ssize(words_); ++word) words_[word].backoff = std::pow(backoff(word), kFitPower);
  for (auto& [key, pair] : pairs_) {
    pair.pad = std::pow((1.f + pair.between.size()) / std::max(pair.count, 1), kPadPower);
    if (!pair.count) continue;
    const WordId first = static_cast<WordId>(key >> 32), second = static_cast<WordId>(key);
    const float prob = (pair.count - kDiscount) / count_of(first), prob_at_large = count_of(second) / text_.size();
    pair.fit = std::pow(prob / prob_at_large + backoff(first), kFitPower);
    pair.support = std::pow(static_cast<float>(pair.count), kSupportPower);
    pair.pull = std::pow(1.f + pair.count, kPullPower);
  }
}

void ContextModel::average_pressures() {
  for (WordId id = kBoundary + 1; id < std::ssize(words_); ++id) {
    Word& word = words_[id];
    Pressure sum{0, 0, 0};
    for (const int at : word.occurrences) {
      const Pressure here = raw_pressure(id, {text_[at - 1], text_[at + 1]});
      sum = {sum.replace + here.replace, sum.drop + here.drop, sum.pad + here.pad};
    }
    const float count = static_cast<float>(word.occurrences.size());
    word.mean_pressure = {sum.replace / count, sum.drop / count, sum.pad / count};
  }
}

WordId ContextModel::id(Key key) const {
  const auto known = ids_.find(key);
  return known == ids_.end() ? kUnseen : known->second;
}

const ContextModel::Pair& ContextModel::pair(WordId first, WordId second) const {
  static constexpr Pair kNever{};
  const auto known = first == kUnseen || second == kUnseen ? pairs_.end() : pairs_.find(pair_key(first, second));
  return known == pairs_.end() ? kNever : known->second;
}

float ContextModel::fit(WordId first, WordId second) const {
  const Pair& both = pair(first, second);
  return both.count ? both.fit : words_[first].backoff;
}

// A word is safe where the text often has it. It is dropped where its neighbours often meet, and padded where the
// text often has another word between it and the last.
Pressure ContextModel::raw_pressure(WordId word, Neighbours neighbours) const {
  const Pair &before = pair(neighbours.left, word), &after = pair(word, neighbours.right);
  const float surprise = 1 / (before.support * after.support);
  return {surprise, surprise * pair(neighbours.left, neighbours.right).pull, before.pad};
}

Pressure ContextModel::pressure(WordId word, Neighbours neighbours) const {
  const Pressure here = raw_pressure(word, neighbours), mean = words_[word].mean_pressure;
  return {here.replace / mean.replace, here.drop / mean.drop, here.pad / mean.pad};
}

WordId ContextModel::draw_between(Neighbours neighbours, Random& random) const {
  const Range between = pair(neighbours.left, neighbours.right).between;
  return between.empty() ? kUnseen : between_[between.begin + random.below(between.size())];
}

}  // namespace arnlu::noise
