// Splits text into words, each with its offsets in the untouched text and a key to compare it by.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "align/text.h"

namespace arnlu::align {

// A 64-bit hash of a word's UTF-8, or a code point where characters are compared.
using Key = std::uint64_t;

Key key_of(std::string_view utf8);

enum class Splitting {
  kVerbatim,  // at white space, as Python's str.split() does
  // Case, accents and punctuation do not count, though "don't", "5.2" and "R&D" stay whole.
  // In a script with no spaces, each character is a word. Saved models read these words, so they must not change.
  kBare,
  // Likewise, but a word keeps the marks of its value (marks.h): "-5", "3/4" and "bo_nash@example.net" are words.
  kNormalised,
};

// Reuse one for many texts: it keeps its buffers.
class Words {
 public:
  void split(const Text& text, Splitting splitting);

  const Text& text() const { return text_; }
  int size() const { return size_; }
  Range operator[](int word) const { return {edges_[2 * word], edges_[2 * word + 1]}; }
  Key key(int word) const { return keys_[word]; }
  std::span<const Key> keys() const { return {keys_.data(), static_cast<std::size_t>(size_)}; }

  // The words that share a character with `characters`.
  Range touching(Range characters) const;
  // From the first character of some words to their last.
  Range characters(Range words) const { return {(*this)[words.begin].begin, (*this)[words.end - 1].end}; }
  // A word as it is compared, in UTF-8.
  void spell(int word, std::string& out) const;
  // Some characters as they are compared. When normalised, one space stands between words.
  void letters(Range characters, std::vector<Key>& out) const;

 private:
  void add_ascii(Range range);
  void add_unicode(Range range);
  void attach_marks(int first_word);
  void set_word(int word, Range range);
  int first_non_ascii(int from) const;
  int bare_word_end(int begin) const;

  Text text_;
  Splitting splitting_ = Splitting::kVerbatim;
  int size_ = 0;
  std::vector<int> edges_;  // each word's begin, then its end
  std::vector<Key> keys_;
  std::vector<int> mark_offsets_;  // where attach_marks is to look, in rising order
  std::string bytes_, spelling_;
};

}  // namespace arnlu::align
