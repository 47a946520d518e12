// Words as a language model counts them: as they are said, whatever their case, punctuation or digits.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "align/text.h"

namespace arnlu::bias {

using align::Range;
using Codes = std::u32string;

// The words of some text that has no white space: "12-Ounce," gives "twelve" and "ounce".
std::vector<std::string> said_words(std::u32string_view chunk);

// Whether `code` belongs to another chunk than the code point before it. In Chinese, each character is a chunk.
bool starts_chunk(char32_t before, char32_t code);

// The words of any text. It is read a chunk at a time, as a recogniser writes it.
std::vector<std::string> words_in(std::u32string_view text);

// Distinct words in order, so that those which begin alike are a range.
class SortedWords {
 public:
  SortedWords() = default;
  explicit SortedWords(std::vector<std::string> words);

  int size() const { return static_cast<int>(words_.size()); }
  // The word itself, if it is whole; or else all that begin with it.
  Range find(std::string_view word, bool is_whole) const;

 private:
  std::vector<std::string> words_;
};

// How likely a word is in the language at large. This stands for what a recogniser expects by itself.
class GeneralWords {
 public:
  explicit GeneralWords(const std::vector<std::pair<Codes, double>>& counts);

  // Of the word if it is whole, or else of any that begins with it. It is never 0.
  double prob(std::string_view word, bool is_whole) const;

 private:
  SortedWords words_;
  std::vector<double> cumulative_;  // the probability of all the words before each
};

}  // namespace arnlu::bias
