// What was said in a stretch of words: its sounds, each of which remembers the characters that it came from.
#pragma once

#include "align/numerals.h"

namespace arnlu::align {

class Speech {
 public:
  // The terms in some words, with numerals read in the usual way.
  english::TermBag usual_terms(const Words& words, Range range);

  // Fillers and markers such as <unk> make no sound, unless their key is among `voiced`.
  // `other` holds the terms of the other transcript, which decide how numerals are read.
  void read(const Words& words, Range range, bool english, const english::TermBag& other, std::span<const Key> voiced);

  std::span<const Sound> sounds() const { return sounds_; }
  const english::TermBag& terms() const { return terms_; }

 private:
  bool read_known_word(int word, const english::Lexeme& lexeme);
  void read_letters(int word);
  int read_numeral(int at, char32_t currency);
  int read_run(int at, Part part);
  void load_letters(int word);
  void pay_currency();
  void say(std::string_view word, Range source, Part part);
  void say(english::Spoken word, Range source);
  void append(std::span<const Sound> sounds);
  const english::Lexeme* term_at(int word) const;

  const Words* words_ = nullptr;
  bool english_ = true;
  english::TermBag other_, terms_;
  std::vector<Sound> sounds_, letters_;
  Edge next_edge_ = Edge::kWord;
  char32_t owed_currency_ = 0;  // "$5 million" is said with its "dollars" last
  int repeats_ = 1;             // of the next digit, after "double" or "triple"
};

}  // namespace arnlu::align
