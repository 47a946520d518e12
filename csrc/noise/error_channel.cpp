#include "noise/error_channel.h"

#include <cmath>
#include <numeric>
#include <utility>

#include "noise/forms.h"

namespace arnlu::noise {
namespace {

using align::Kind;
using align::kind_of;

constexpr std::array kGuessedWords{0.82, 0.15, 0.03};  // how often a guess stands for one, two and three words
// The more phrases are drawn, the more the context counts. A profile's own weights already owe something to it.
constexpr int kKnownDraws = 3, kFoundDraws = 6;
constexpr double kRowSpread = 0.7;  // the most that a row's own difficulty adds to its log odds of error, or takes away
constexpr double kMergeShare = 0.5;     // of replacements by sound, those that try to take in the next word
constexpr double kTrailingShare = 0.6;  // of insertions beside the last word, those that follow it

bool is_punctuation(char32_t code) { return kind_of(code) == Kind::kPunctuation; }

template <std::size_t kSize>
int draw(const std::array<double, kSize>& weights, Random& random) {
  double left = random.uniform() * std::accumulate(weights.begin(), weights.end(), 0.0);
  for (std::size_t index = kSize; index-- > 1;) {
    if ((left -= weights[index]) < 0) return static_cast<int>(index);
  }
  return 0;
}

}  // namespace

void ErrorChannel::corrupt(const align::Words& words, Random random, double scale, Rewriter& rewriter) {
  words_ = &words;
  rewriter_ = &rewriter;
  const align::Text& text = words.text();
  ids_.clear();
  for (const Key key : words.keys()) ids_.push_back(context_.id(key));
  ids_.push_back(kBoundary);
  last_heard_ = kBoundary;
  scale *= std::exp(kRowSpread * (2 * random.split(words.size()).uniform() - 1));
  int last_written = -1, previous = kOutcomes;
  for (int word = 0; word < words.size(); ++word) {
    const auto known = profile_.word_models.find(words.key(word));
    const WordErrorModel& word_model = known == profile_.word_models.end() ? profile_.other : known->second;
    Random word_random = random.split(word);
    if ((previous = decide(word, previous, word_model, scale, word_random)) == kDeleted) continue;
    write_gap(last_written, word);
    const Range whole = words[word];
    if (previous == kReplaced) {
      Range part = changeable(word);
      std::u32string heard = mishear(word, word_model, word_random);
      if (words[word].end > whole.end) part.end = words[word].end;  // it took in the next word
      const std::span<const WordId> heard_ids = ids_of(heard);
      last_heard_ = heard_ids.empty() ? kUnseen : heard_ids.back();
      if (casing_.lower(text[part.begin]) != text[part.begin]) heard[0] = casing_.upper(heard[0]);
      rewriter.copy({whole.begin, part.begin});
      rewriter.replace(part, heard);
      rewriter.copy({part.end, words[word].end});
    } else if (previous == kPadded) {
      const std::u32string space = kind_of(text[whole.begin]) == Kind::kUnspaced ? U"" : U" ";
      const bool trails = whole.end == text.size && word_random.uniform() < kTrailingShare;
      if (!trails) rewriter.insert(padding({last_heard_, ids_[word]}, word_random) + space);
      rewriter.copy(whole);
      if (trails) rewriter.insert(space + padding({ids_[word], kBoundary}, word_random));
    } else {
      rewriter.copy(whole);
    }
    if (previous != kReplaced) last_heard_ = ids_[word];
    last_written = word;
  }
  if (last_written >= 0) rewriter.copy({words[words.size() - 1].end, text.size});
  if (!words.size()) rewriter.copy({0, text.size});
}

Outcome ErrorChannel::decide(int word, int previous, const WordErrorModel& word_model, double scale,
                             Random& random) const {
  const align::Words& words = *words_;
  const bool is_last = word + 1 == words.size();
  Odds odds = profile_.contexts[previous][is_last];
  for (int outcome = 0; outcome < kOutcomes; ++outcome)
    odds[outcome] *= word_model.odds[outcome] * (outcome ? scale : 1);
  const Pressure pressure = context_.pressure(ids_[word], {word ? ids_[word - 1] : kBoundary, ids_[word + 1]});
  odds[kReplaced] *= pressure.replace;
  odds[kDeleted] *= pressure.drop;
  odds[kPadded] *= pressure.pad;
  // Nothing is put between a word and punctuation that may belong to its entity, as in "'til".
  if (profile_.inserted.empty() || is_punctuation(words.text().peek(words[word].begin - 1))) odds[kPadded] = 0;
  return static_cast<Outcome>(draw(odds, random));
}

// All of a word; or, where an entity ends inside it as in Europe|'s, its longest part.
Range ErrorChannel::changeable(int word) const {
  const Range whole = (*words_)[word];
  if (!rewriter_->is_divided(whole)) return whole;
  Range longest;
  for (int begin = whole.begin, end = begin + 1; end <= whole.end; ++end) {
    if (end < whole.end && !rewriter_->is_divided({end - 1, end + 1})) continue;
    if (end - begin > longest.size()) longest = {begin, end};
    begin = end;
  }
  return longest;
}

// Never empty. If it stands for later words too, `word` moves on to the last of them.
std::u32string ErrorChannel::mishear(int& word, const WordErrorModel& word_model, Random& random) {
  const align::Words& words = *words_;
  if (rewriter_->is_divided(words[word])) return misspell(changeable(word), random);
  const Neighbours neighbours{last_heard_, ids_[word + 1]};
  if (random.uniform() * (word_model.heard_as.total() + word_model.novelty) < word_model.heard_as.total())
    return draw_fitting(word_model.heard_as, kKnownDraws, neighbours, random);
  if (auto spoken = lexicon_.english() ? value_in_words(words, word, *rewriter_) : U""; !spoken.empty()) return spoken;
  if (auto guessed = random.uniform() < profile_.guess_share ? guess(word, random) : U""; !guessed.empty())
    return guessed;
  if (random.uniform() < kMergeShare && joins_next(word)) {
    if (const Choices& merged = lexicon_.merged(words, word); !merged.empty()) {
      ++word;
      return draw_fitting(merged, kFoundDraws, {last_heard_, ids_[word + 1]}, random);
    }
  }
  const auto& alikes = lexicon_.alikes(words, word);
  for (int parts = draw(profile_.parts, random); parts >= 0; --parts) {
    if (!alikes[parts].empty()) return draw_fitting(alikes[parts], kFoundDraws, neighbours, random);
  }
  return misspell(words[word], random);
}

// Whether a word and the next may be replaced as one: only a space lies between, and no entity begins or ends there.
bool ErrorChannel::joins_next(int word) const {
  const align::Words& words = *words_;
  if (word + 1 == words.size()) return false;
  const Range gap{words[word].end, words[word + 1].begin};
  const bool is_close = gap.empty() || (gap.size() == 1 && kind_of(words.text()[gap.begin]) == Kind::kSpace);
  return is_close && !rewriter_->is_divided(words.characters({word, word + 2}));
}

// Like `mishear`, from the context first. It is empty if nothing that suits the context sounds near enough.
std::u32string ErrorChannel::guess(int& word, Random& random) {
  const auto sounds_at = [&](int index) {
    return ids_[index] == kUnseen ? sounds_of(*words_, index, lexicon_, casing_) : context_[ids_[index]].sounds;
  };
  std::u32string sounds = sounds_at(word);
  if (sounds.empty()) return {};
  int last = word;
  for (int more = draw(kGuessedWords, random); more && joins_next(last); --more) {
    const std::u32string next = sounds_at(last + 1);
    if (next.empty()) break;
    sounds += next;
    ++last;
  }
  const bool is_unspaced = kind_of(words_->text()[(*words_)[word].begin]) == Kind::kUnspaced;
  const Said said{std::span(ids_).subspan(word, last + 1 - word), sounds, is_unspaced};
  std::u32string heard = guesser_.replacement(said, {last_heard_, ids_[last + 1]}, random);
  if (!heard.empty()) word = last;
  return heard;
}

std::u32string ErrorChannel::padding(Neighbours neighbours, Random& random) {
  std::u32string guessed = guesser_.insertion(neighbours, random);
  return guessed.empty() ? draw_fitting(profile_.inserted, kFoundDraws, neighbours, random) : guessed;
}

// Draws a few phrases by their own weights, and then one of those by its fit between the neighbours.
const std::u32string& ErrorChannel::draw_fitting(const Choices& choices, int draws, Neighbours neighbours,
                                                 Random& random) {
  const std::u32string* chosen = nullptr;
  double total = 0;
  for (int drawn = 0; drawn < draws; ++drawn) {
    const std::u32string& phrase = choices.draw(random);
    double fit = 1;
    WordId before = neighbours.left;
    for (const WordId word : ids_of(phrase)) fit *= context_.fit(std::exchange(before, word), word);
    fit *= context_.fit(before, neighbours.right);
    if (random.uniform() * (total += fit) <= fit) chosen = &phrase;
  }
  return *chosen;
}

// Valid until the next call.
std::span<const WordId> ErrorChannel::ids_of(const std::u32string& phrase) {
  phrase_words_.split(view(phrase), align::Splitting::kNormalised);
  phrase_ids_.clear();
  for (const Key key : phrase_words_.keys()) phrase_ids_.push_back(context_.id(key));
  return phrase_ids_;
}

// For what has no pronunciation here: a letter is lost or two change places. A short word becomes a common one.
std::u32string ErrorChannel::misspell(Range range, Random& random) const {
  if (range.size() < 3 && !profile_.inserted.empty()) return profile_.inserted.draw(random);
  std::u32string letters;
  for (int at = range.begin; at < range.end; ++at) letters += words_->text()[at];
  if (range.size() < 3) return letters + letters.back();
  const int at = 1 + random.below(range.size() - 1);
  if (at > 1 && letters[at] != letters[at - 1] && random.uniform() < 0.4) {
    std::swap(letters[at], letters[at - 1]);
    return letters;
  }
  return letters.erase(at, 1);
}

// What lies before `word`. Where words were deleted, one gap is left: that with a space, and then with more in it.
void ErrorChannel::write_gap(int last_written, int word) {
  const align::Words& words = *words_;
  if (last_written < 0) {
    if (word == 0) rewriter_->copy({0, words[0].begin});
    return;
  }
  const Range first{words[last_written].end, words[last_written + 1].begin},
      last{words[word - 1].end, words[word].begin};
  const auto worth = [&](Range gap) {
    bool has_space = false;
    for (int at = gap.begin; at < gap.end; ++at) has_space |= kind_of(words.text()[at]) == Kind::kSpace;
    return std::pair(has_space, gap.size());
  };
  rewriter_->copy(last_written + 1 < word && worth(last) > worth(first) ? last : first);
}

}  // namespace arnlu::noise
