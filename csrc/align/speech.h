// What was said in a stretch of words: its sounds, each of which remembers the characters that it came from.
#pragma once

#include "align/numerals.h"

namespace arnlu::align {

// One word of an exact reading.
struct SaidWord {
  std::string spelling;    // in lower-case UTF-8
  int last_word;           // the last of the written words that it was read from
  int first_word;          // and the first: the "dollars" of "$5 million" comes from both
  Key numeral = 0;         // the english::written_value of the digits that it was read from, if any
  bool is_literal = true;  // it is said as it was written
};

// A number in a language other than English, with the words that it is said as.
struct Respelling {
  Range characters;
  std::u32string words;
};

class Speech {
 public:
  // How the readings that follow are made. `respellings` are in the order of the text, and must outlive them.
  void set_language(Language language, std::span<const Respelling> respellings = {});

  // The terms in some words, with numerals read in the usual way.
  english::TermBag usual_terms(const Words& words, Range range);

  // A reading to align by sound. What speakers often leave out, such as "dollars", is said only if the other has it.
  // Fillers and markers such as <unk> make no sound, unless their key is among `voiced`.
  // `other` and `other_words` hold the other transcript's terms and words, which decide how numerals, marks, units
  // and spelt letters are read.
  void read(const Words& words, Range range, const english::TermBag& other, std::span<const Key> voiced,
            std::span<const Key> other_words = {});

  // A reading to compare values by, which leaves out nothing that tells two of them apart.
  // The result is valid until the next call.
  std::span<const SaidWord> read_exactly(const Words& words, Range range, const english::TermBag& other = {},
                                         std::span<const Key> other_words = {});

  std::span<const Sound> sounds() const { return sounds_; }
  const english::TermBag& terms() const { return terms_; }

 private:
  void start(const Words& words, Range range, const english::TermBag& other, std::span<const Key> other_words);
  void read_word(int word, const english::Lexeme* lexeme);
  bool is_mute(int word, const english::Lexeme* lexeme) const;
  void read_mark_before(int word);
  bool read_known_word(int word, const english::Lexeme& lexeme);
  void read_letters(int word);
  void load_letters(int word);
  int read_respelling(int index);
  void read_mark(int index);
  char32_t read_sign(int index);
  int read_numeral(int index, char32_t currency);
  int read_run(int index, Part part);
  bool read_unit(int index, int end);
  bool read_letter_names(std::span<const Sound> run);
  void read_initials(std::span<const Sound> run);
  void pay_currency();
  void say_currency(char32_t currency, Range source, Part part);
  void tidy_said_words();

  void say(std::string_view phrase, Range source, Part part);
  void say(english::Spoken word, Range source);
  void append(std::span<const Sound> sounds);
  void note(std::string_view spelling);
  void note_literal(std::span<const Sound> letters);

  const english::Lexeme* term_at(int word) const;
  bool starts_number(int word) const;
  bool ends_number(int word) const;
  std::string_view name_in_other(std::string_view names) const;

  const Words* words_ = nullptr;
  Range range_;
  int word_ = 0;  // that is being read
  Language language_ = Language::kEnglish;
  std::span<const Respelling> respellings_;
  bool english_ = true, is_exact_ = false;
  english::TermBag other_, terms_;
  std::span<const Key> other_words_;
  std::vector<Sound> sounds_, letters_;
  std::vector<SaidWord> said_;
  Edge next_edge_ = Edge::kWord;
  char32_t owed_currency_ = 0;  // "$5 million" is said with its "dollars" last
  int owing_word_ = 0;
  int repeats_ = 1;  // of the next digit, after "double" or "triple"
};

}  // namespace arnlu::align
