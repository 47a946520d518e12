// Reads digits aloud in English.
//
// A numeral has many readings: 2020 is "twenty twenty", "two thousand and twenty" or "two oh two oh". The one that
// is chosen is the one that the other transcript bears out. Words are never turned into digits, which would fuse
// neighbouring numbers.
#pragma once

#include <string_view>
#include <vector>

#include "align/english.h"

namespace arnlu::align::english {

struct Numeral {
  std::string whole;     // without its thousands separators
  std::string fraction;  // after a point
  std::string minutes;   // after a colon
  bool grouped = false;  // it had thousands separators
  bool ordinal = false;  // it had "st", "nd", "rd" or "th"
  bool is_money = false;
  bool in_date = false;         // next to a slash or a dash, so that it may be a month
  bool is_denominator = false;  // after a slash, so that 2 may be "half"
  int length = 0;               // in the letters that it was parsed from
};

// `letters` starts with a digit, or with a point and a digit.
Numeral parse_numeral(std::span<const Sound> letters);

// Equal for two ways to write one value, such as "0.5" and ".5", and for "2,000,000" and the "2" of "2 million".
// It tells apart numerals that can be read alike: "19:30" and "1930", or "21" and the "20" of "20 1".
Key written_value(const Numeral& numeral);

struct Spoken {
  Term term;
  bool ordinal = false;
};

class Reading {
 public:
  const Spoken* begin() const { return words_.data(); }
  const Spoken* end() const { return words_.data() + size_; }
  int size() const { return size_; }
  Spoken& last() { return words_[size_ - 1]; }
  void resize(int size) { size_ = size; }
  void say(int term) {
    if (size_ < static_cast<int>(words_.size())) words_[size_++] = {Term(term)};
  }

 private:
  std::array<Spoken, 80> words_;  // more than the digits of the longest word that is read
  int size_ = 0;
};

// The reading of `numeral` that best fits the terms in `other`; with none there, the usual one.
Reading read_numeral(const Numeral& numeral, const TermBag& other);

}  // namespace arnlu::align::english
