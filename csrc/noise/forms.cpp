#include "noise/forms.h"

#include "align/numerals.h"

namespace arnlu::noise {
namespace {

using namespace align;
using english::Role;

constexpr int kLongestNumeral = 24;

struct Number {
  int value = 0, words = 0;
  bool ordinal = false;
};

const english::Lexeme* number_word(const Words& words, int word) {
  const english::Lexeme* lexeme = word >= 0 && word < words.size() ? english::look_up(words.key(word)) : nullptr;
  const bool counts = lexeme && lexeme->role <= Role::kOrdinal && lexeme->term <= english::kTrillion;
  const auto size = [&] { return english::spell(lexeme->term, lexeme->role == Role::kOrdinal).size(); };
  return counts && static_cast<int>(size()) == words[word].size() ? lexeme : nullptr;  // "sixties" is not
}

// Up to ninety-nine.
Number number_at(const Words& words, int word) {
  const english::Lexeme *first = number_word(words, word), *second = number_word(words, word + 1);
  if (!first || english::is_scale(first->term)) return {};
  const bool ordinal = first->role == Role::kOrdinal;
  if (first->term < english::kTwenty) return {first->term, 1, ordinal};
  const int tens = 10 * (first->term - english::kTwenty + 2);
  if (ordinal || !second || second->term < 1 || second->term > 9) return {tens, 1, ordinal};
  return {tens + second->term, 2, second->role == Role::kOrdinal};
}

// The digits for the number words at `word`, and how many those are. Larger numbers stay in words.
std::pair<std::string, int> in_digits(const Words& words, int word) {
  const Number number = number_at(words, word);
  if (!number.words || number_word(words, word - 1)) return {};
  std::string digits = std::to_string(number.value);
  int used = number.words;
  const Number minutes = number_at(words, word + used);
  if (number.ordinal) {
    const int unit = number.value / 10 == 1 ? 0 : number.value % 10;
    digits += unit == 1 ? "st" : unit == 2 ? "nd" : unit == 3 ? "rd" : "th";
  } else if (number.value <= 12 && minutes.value >= 10 && minutes.value < 60 && !minutes.ordinal) {
    digits += ':' + std::to_string(minutes.value), used += minutes.words;
  }
  const bool may_be_a_word = used == 1 && number.value <= (number.ordinal ? 2 : 1);  // "that one", "a second"
  if (may_be_a_word || number_word(words, word + used)) return {};
  return {digits, used};
}

void as_spoken(const Words& words, bool english, const Casing& casing, Rewriter& rewriter) {
  for (int word = 0; word < words.size(); ++word) {
    if (word && words[word - 1].end < words[word].begin) rewriter.insert(U" ");
    const auto spoken = english && !rewriter.is_divided(words[word]) ? numeral_in_words(words, word) : U"";
    spoken.empty() ? rewriter.copy(words[word], casing.lower) : rewriter.replace(words[word], spoken);
  }
}

void as_written(const Words& words, bool english, const Casing& casing, Rewriter& rewriter) {
  int done = 0;
  for (int word = 0; english && word < words.size(); ++word) {
    const auto [digits, used] = in_digits(words, word);
    if (!used || rewriter.is_divided(words.characters({word, word + used}))) continue;
    rewriter.copy({done, words[word].begin});
    rewriter.replace(words.characters({word, word + used}), std::u32string(digits.begin(), digits.end()));
    word += used - 1, done = words[word].end;
  }
  const int end = words[words.size() - 1].end;
  rewriter.copy({done, end});
  rewriter.insert(kind_of(words.text()[end - 1]) == Kind::kUnspaced ? U"。" : U".");
  char32_t& first = rewriter.out()[words[0].begin];
  first = casing.upper(first);
}

}  // namespace

std::u32string numeral_in_words(const Words& words, int word) {
  if (words[word].size() > kLongestNumeral) return {};
  std::vector<Sound> letters;
  words.text().fold(words[word], [&](char32_t code, int) { letters.push_back({code, {}}); });
  std::span<const Sound> rest = letters;
  char32_t sign = 0;
  if (!rest.empty() && english::is_currency(rest[0].letter)) sign = rest[0].letter, rest = rest.subspan(1);
  if (rest.empty() || !is_digit(rest[0].letter)) return {};
  const english::Numeral numeral = english::parse_numeral(rest);
  rest = rest.subspan(numeral.length);
  if (!sign && rest.size() == 1 && rest[0].letter == '%') sign = '%', rest = {};
  if (!rest.empty()) return {};
  std::string spoken;
  for (const auto [term, ordinal] : english::read_numeral(numeral, {}))
    (spoken += english::spell(term, ordinal)) += ' ';
  spoken += english::spell_sign(sign);
  return {spoken.begin(), spoken.end() - (spoken.back() == ' ')};
}

void restyle(const Words& words, bool english, const Casing& casing, Rewriter& rewriter) {
  const Text& text = words.text();
  if (!words.size()) return rewriter.copy({0, text.size});
  bool is_written = words[words.size() - 1].end < text.size;
  for (int at = 0; at < text.size && !is_written; ++at)
    is_written = casing.lower(text[at]) != text[at] || is_digit(text[at]) || text[at] == ',';
  (is_written ? as_spoken : as_written)(words, english, casing, rewriter);
}

}  // namespace arnlu::noise
