#include "align/passage_language.h"

namespace arnlu::align {
namespace {

constexpr int kContextWords = 12;       // on each side of a passage
constexpr int kLongestContext = 200;    // characters, likewise
constexpr int kEnoughEnglishWords = 2;  // one may be in the title of a song

// Everyday English that is seldom a word of another language. "Six", "in" and "was" are not.
bool is_plainly_english(Key key) {
  static const auto table = [] {
    std::array<Key, 1024> slots{};  // a collision only loses one word
    std::string_view words =
        "the and of to it for you that with at my this our are were from have by we is be or about than up please "
        "what which i year years quarter one two three four five seven eight nine ten eleven twelve thirteen "
        "fourteen fifteen sixteen seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety "
        "hundred thousand first third fourth percent ";
    for (std::size_t end; (end = words.find(' ')) != words.npos; words.remove_prefix(end + 1)) {
      const Key word = key_of(words.substr(0, end));
      slots[word % slots.size()] = word;
    }
    return slots;
  }();
  return table[key % table.size()] == key;
}

// It is far quicker than asking the reader, and settles nearly every English passage.
bool looks_english(const Words& gold, Range gold_words, const Words& asr, Range asr_words) {
  int found = 0;
  for (int word = gold_words.begin; word < gold_words.end; ++word) {
    if ((found += is_plainly_english(gold.key(word))) == kEnoughEnglishWords) return true;
  }
  const auto gold_keys = gold.keys().subspan(gold_words.begin, gold_words.size());
  for (int word = asr_words.begin; word < asr_words.end; ++word) {
    const Key key = asr.key(word);
    found += is_plainly_english(key) && std::ranges::find(gold_keys, key) == gold_keys.end();
  }
  return found >= kEnoughEnglishWords;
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
  if (!choice.is_certain && looks_english(gold, around, asr, asr_words)) return;
  const Excerpt said = excerpt_of(gold, gold_words), heard = excerpt_of(asr, asr_words);
  if (!has_digit(said) && !has_digit(heard)) return;
  const Range context{std::max(gold[around.begin].begin, said.characters.begin - kLongestContext),
                      std::min(gold[around.end - 1].end, said.characters.end + kLongestContext)};
  choice.read_numerals({gold.text(), context}, said, heard, reading);
}

}  // namespace arnlu::align
