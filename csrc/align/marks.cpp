#include "align/marks.h"

#include <string_view>

namespace arnlu::align {
namespace {

// Folding makes "-" of the minus sign U+2212 and of the en dash.
char32_t folded_at(const Text& text, int index) { return fold_to_one(text.peek(index)); }

bool is_one_of(char32_t code, std::u32string_view codes) { return codes.find(code) != codes.npos; }
bool is_letter(char32_t code) { return kind_of(code) == Kind::kLetter; }

// As the first word of a sentence is, which tells "the end.Next" from "example.net".
bool is_capitalised(const Text& text, int index) {
  return is_capital(text.peek(index)) && !is_capital(text.peek(index + 1));
}

// Whether a value can begin at `index`: a mark there does not belong to what comes before it.
bool opens_value(const Text& text, int index) {
  const char32_t before = folded_at(text, index - 1);
  const Kind kind = kind_of(before);
  if (kind == Kind::kUnspaced) return !is_digit(folded_at(text, index - 2));  // "3月-5月" is a range
  return kind == Kind::kSpace || (kind == Kind::kSign && before != '%') || is_one_of(before, U"([{\"'“‘«=:;,/~≈、。");
}

int number_begin(const Text& text, int digit) {
  int begin = digit;
  if (folded_at(text, begin - 1) == '.') --begin;
  const bool has_currency = is_currency(folded_at(text, begin - 1));
  int marked = begin - has_currency;
  const int unsigned_begin = marked;
  if (folded_at(text, marked - 1) == '-') --marked;
  if (is_one_of(folded_at(text, marked - 1), U"#*±<>≤≥") && opens_value(text, marked - 1)) return marked - 1;
  if (marked < unsigned_begin && opens_value(text, marked)) return marked;
  return begin < digit && opens_value(text, begin) ? begin : digit;
}

int marked_begin(const Text& text, int begin) {
  if (text.peek(begin - 1) == ' ') return begin;
  const char32_t first = folded_at(text, begin), mark = folded_at(text, begin - 1);
  if (is_digit(first)) return number_begin(text, begin);
  if (is_currency(first)) {
    const int digit = begin + 1 + (folded_at(text, begin + 1) == '.');
    return is_digit(folded_at(text, digit)) ? std::min(number_begin(text, digit), begin) : begin;
  }
  const bool is_marked = mark == '#' || mark == '/' || (mark == '.' && !is_capitalised(text, begin));
  return is_marked && is_letter(first) && kind_of(text.peek(begin - 2)) == Kind::kSpace ? begin - 1 : begin;
}

// A school grade or a blood group, where any other word before a hyphen was broken off: "I- I think".
bool can_be_negative(const Text& text, Range word) {
  if (word.size() == 2) return text[word.begin] == 'A' && text[word.begin + 1] == 'B';
  return word.size() == 1 && is_one_of(text[word.begin], U"ABCDO");
}

int marked_end(const Text& text, Range word) {
  const char32_t mark = folded_at(text, word.end);
  if (mark != '#' && mark != '-') return word.end;
  const char32_t next = folded_at(text, word.end + 1);
  if (kind_of(next) > Kind::kPunctuation || next == mark || !is_alphanumeric(kind_of(text[word.end - 1])))
    return word.end;
  return mark == '#' || can_be_negative(text, word) ? word.end + 1 : word.end;
}

}  // namespace

Range with_edge_marks(const Text& text, Range word) { return {marked_begin(text, word.begin), marked_end(text, word)}; }

Link link_between(const Text& text, Range left, Range right) {
  const Range gap{left.end, right.begin};
  const char32_t mark = folded_at(text, gap.begin);
  if (gap.empty() || gap.size() > 3 || mark == ' ') return Link::kNone;
  const char32_t last = folded_at(text, left.end - 1), first = folded_at(text, right.begin);
  const auto is_spaced_script = [](char32_t code) { return kind_of(code) <= Kind::kSign; };
  if (!is_spaced_script(text[left.begin]) || !is_spaced_script(text[right.begin])) return Link::kNone;
  if (marked_begin(text, right.begin) <= left.end) return Link::kNumeric;

  if (gap.size() > 1) {
    const char32_t second = folded_at(text, gap.begin + 1), final = folded_at(text, gap.end - 1);
    const bool is_scheme = gap.size() == 3 && mark == ':' && second == '/' && final == '/';
    return is_scheme || (mark == '_' && second == '_' && final == '_') ? Link::kAddress : Link::kNone;
  }
  if (mark == '_') return Link::kAddress;
  // The dots of "U.S." and "p.m." are not spoken.
  if (mark == '.' && is_letter(first) && right.size() > 1 && !is_capitalised(text, right.begin)) return Link::kAddress;
  const bool is_exponent = mark == '-' && last == 'e' && is_digit(text.peek(left.end - 2)) && is_digit(first);
  if (is_exponent || mark == '#' || (is_one_of(mark, U"/*^") && (is_digit(last) || is_digit(first))))
    return Link::kNumeric;
  return is_one_of(mark, U".-/:?=") ? Link::kInAddress : Link::kNone;
}

bool marks_address(const Text& text, Range word) {
  for (int index = word.begin; index < word.end; ++index) {
    if (text[index] == '@') return true;
  }
  return text.peek(word.begin - 1) == '/' && marked_begin(text, word.begin) < word.begin;
}

}  // namespace arnlu::align
