#include "noise/forms.h"

#include "align/speech.h"

namespace arnlu::noise {
namespace {

using namespace align;
using english::Role;

constexpr int kLongestValue = 64;  // characters

const Key kAnd = key_of("and"), kMinus = key_of("minus");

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

// Whether a word belongs to the number beside it. Part of a number in digits would read as another value.
bool continues_number(const Words& words, int word) {
  if (word < 0 || word >= words.size()) return false;
  const english::Lexeme* lexeme = english::look_up(words.key(word));
  if (!lexeme) return false;
  return number_word(words, word) || lexeme->role == Role::kZeroInNumber || lexeme->role == Role::kRepeater ||
         (lexeme->role == Role::kTerm && (lexeme->term == english::kPoint || lexeme->term == english::kDot));
}

// The digits for the number words at `word`, and how many those are. Larger numbers stay in words.
std::pair<std::string, int> in_digits(const Words& words, int word) {
  const Number number = number_at(words, word);
  if (!number.words || continues_number(words, word - 1)) return {};
  if (word > 1 && words.key(word - 1) == kAnd && number_word(words, word - 2)) return {};  // "a hundred and five"
  std::string digits = std::to_string(number.value);
  int used = number.words;
  const Number minutes = number_at(words, word + used);
  if (number.ordinal) {
    const int unit = number.value / 10 == 1 ? 0 : number.value % 10;
    digits += unit == 1 ? "st" : unit == 2 ? "nd" : unit == 3 ? "rd" : "th";
  } else if (number.value <= 12 && minutes.value >= 10 && minutes.value < 60 && !minutes.ordinal) {
    digits += ':' + std::to_string(minutes.value);
    used += minutes.words;
  }
  const bool may_be_a_word = used == 1 && number.value <= (number.ordinal ? 2 : 1);  // "that one", "a second"
  if (may_be_a_word || continues_number(words, word + used)) return {};
  return {digits, used};
}

// Likewise with a sign: "minus five" is -5, but not in "ten minus five".
std::pair<std::string, int> in_signed_digits(const Words& words, int word) {
  if (words.key(word) != kMinus || number_word(words, word - 1)) return in_digits(words, word);
  const auto [digits, used] = in_digits(words, word + 1);
  return {'-' + digits, used ? used + 1 : 0};
}

// Whether the word is a numeral, or holds a mark that is spoken. "Q3" and "R&D" are left as they are.
bool is_read_aloud(const Words& words, int word) {
  const Range range = words[word];
  if (range.size() > kLongestValue) return false;
  bool has_mark = false, has_digit = false;
  int letters = 0;
  words.text().fold(range, [&](char32_t code, int) {
    has_mark |= code == '+' || code == '@' || (kind_of(code) == Kind::kPunctuation && code != '\'');
    has_digit |= is_digit(code);
    letters += kind_of(code) == Kind::kLetter;
  });
  if (has_mark || !has_digit || letters == 0) return has_mark || has_digit;
  std::vector<Sound> spelling;
  words.text().fold(range, [&](char32_t code, int) { spelling.push_back({code, {}}); });
  return is_digit(spelling[0].letter) && english::parse_numeral(spelling).length == std::ssize(spelling);  // "21st"
}

// What stands before `word` when punctuation is gone. With only a space, "20-5" would become "twenty five".
std::u32string_view spoken_gap(const Words& words, int word, bool english) {
  const Text& text = words.text();
  const Range gap{words[word - 1].end, words[word].begin};
  if (gap.empty()) return U"";
  const bool joins_digits = gap.size() == 1 && fold_to_one(text[gap.begin]) == '-' && is_digit(text[gap.begin - 1]) &&
                            is_digit(text[gap.end]);
  if (!joins_digits) return U" ";
  if (!english) return U"-";
  const bool is_range = words[word - 1].size() <= 2 && words[word].size() <= 2 && text.peek(words[word].end) != '-' &&
                        text.peek(words[word - 1].begin - 1) != '-';
  return is_range ? U" to " : U" dash ";
}

void as_spoken(const Words& words, bool english, const Casing& casing, Rewriter& rewriter) {
  for (int word = 0; word < words.size(); ++word) {
    if (word > 0) rewriter.insert(spoken_gap(words, word, english));
    const int first = word;
    const auto spoken = english ? value_in_words(words, word, rewriter) : U"";
    const Range characters = words.characters({first, word + 1});
    spoken.empty() ? rewriter.copy(characters, casing.lower) : rewriter.replace(characters, spoken);
  }
}

void as_written(const Words& words, bool english, const Casing& casing, Rewriter& rewriter) {
  int done = 0;
  for (int word = 0; english && word < words.size(); ++word) {
    const auto [digits, used] = in_signed_digits(words, word);
    if (!used || rewriter.is_divided(words.characters({word, word + used}))) continue;
    rewriter.copy({done, words[word].begin});
    rewriter.replace(words.characters({word, word + used}), std::u32string(digits.begin(), digits.end()));
    word += used - 1;
    done = words[word].end;
  }
  const int end = words[words.size() - 1].end;
  rewriter.copy({done, end});
  rewriter.insert(kind_of(words.text()[end - 1]) == Kind::kUnspaced ? U"。" : U".");
  char32_t& first = rewriter.out()[words[0].begin];
  first = casing.upper(first);
}

}  // namespace

std::u32string value_in_words(const Words& words, int& word, const Rewriter& rewriter) {
  if (!is_read_aloud(words, word)) return {};
  Range value{word, word + 1};
  bool is_money = false;
  words.text().fold(words[word], [&](char32_t code, int) { is_money |= is_currency(code); });
  for (const english::Lexeme* next;
       is_money && (next = number_word(words, value.end)) && english::is_scale(next->term);)
    ++value.end;
  if (rewriter.is_divided(words.characters(value))) return {};

  Speech speech;
  std::u32string spoken;
  for (const SaidWord& said : speech.read_exactly(words, value)) {
    if (std::any_of(said.spelling.begin(), said.spelling.end(), [](char byte) { return byte & 0x80; })) return {};
    if (!spoken.empty() && !said.spelling.empty()) spoken += U' ';
    spoken.append(said.spelling.begin(), said.spelling.end());
  }
  word = value.end - 1;
  return spoken;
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
