#include "align/passage_language.h"

namespace arnlu::align {
namespace {

constexpr int kContextWords = 12;     // on each side of a passage
constexpr int kLongestContext = 200;  // characters, likewise
constexpr int kEnoughEvidence = 2;

// A number word that only one transcript has is enough to show that a passage is English. It takes two other words,
// since one may be in the title of a song. Those that another language has too, such as "six", "ten", "in" and "was",
// count for nothing.
int evidence_of_english(Key key) {
  static const auto table = [] {
    std::array<std::pair<Key, int>, 2048> slots{};  // a collision only loses one word
    const auto add = [&](int evidence, std::string_view words) {
      for (std::size_t end; (end = words.find(' ')) != words.npos; words.remove_prefix(end + 1)) {
        const Key word = key_of(words.substr(0, end));
        slots[word % slots.size()] = {word, evidence};
      }
    };
    add(1,
        "the and of to it for you that with at my this our are were from have by we is be or about than up please "
        "what which i year years quarter zero point out give play ");
    add(kEnoughEvidence,
        "one two three four five seven eight nine eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen "
        "nineteen twenty thirty forty fifty sixty seventy eighty ninety hundred thousand first third fourth percent ");
    return slots;
  }();
  const auto& [word, evidence] = table[key % table.size()];
  return word == key ? evidence : 0;
}

// It is far quicker than asking the reader, and settles nearly every English passage.
bool looks_english(std::span<const Key> context, std::span<const Key> gold, std::span<const Key> asr) {
  int found = 0;
  for (const Key key : context) {
    if (evidence_of_english(key) && ++found == kEnoughEvidence) return true;
  }
  for (const Key key : gold) {
    if (evidence_of_english(key) == kEnoughEvidence && std::ranges::find(asr, key) == asr.end()) return true;
  }
  for (const Key key : asr) {
    const int evidence = evidence_of_english(key);
    if (evidence && std::ranges::find(context, key) == context.end()) found += evidence;
  }
  return found >= kEnoughEvidence;
}

std::span<const Key> keys_of(const Words& words, Range range) {
  return words.keys().subspan(range.begin, range.size());
}

bool has_digit(Excerpt excerpt) {
  for (int at = excerpt.characters.begin; at < excerpt.characters.end; ++at) {
    if (kind_of(excerpt.text[at]) == Kind::kDigit) return true;
  }
  return false;
}

// With the full stop that may make a last numeral an ordinal.
Excerpt excerpt_of(const Words& words, Range range) {
  Range characters = words.characters(range);
  characters.end += words.text().peek(characters.end) == '.';
  return {words.text(), characters};
}

}  // namespace

void choose_reading(const LanguageChoice& choice, const Words& gold, Range gold_words, const Words& asr,
                    Range asr_words, PassageReading& reading) {
  reading.language = choice.usual;
  reading.gold.clear();
  reading.asr.clear();
  const bool is_english = choice.is_certain && choice.usual == Language::kEnglish;
  if (is_english || !choice.read_numerals || gold_words.empty() || asr_words.empty()) return;
  const Range around{std::max(gold_words.begin - kContextWords, 0),
                     std::min(gold_words.end + kContextWords, gold.size())};
  if (!choice.is_certain && looks_english(keys_of(gold, around), keys_of(gold, gold_words), keys_of(asr, asr_words)))
    return;
  const Excerpt said = excerpt_of(gold, gold_words), heard = excerpt_of(asr, asr_words);
  if (!has_digit(said) && !has_digit(heard)) return;
  const Range context{std::max(gold[around.begin].begin, said.characters.begin - kLongestContext),
                      std::min(gold[around.end - 1].end, said.characters.end + kLongestContext)};
  choice.read_numerals({gold.text(), context}, said, heard, reading);
}

}  // namespace arnlu::align
