// Text as the symbols that a catalogue compares: one for each letter that is said, with the class of its sound.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "align/speech.h"

namespace arnlu::values {

using align::Key;
using align::Range;
using align::Text;

// The aligner's phones are classes too. Its kSilent here also covers the second of two letters that make one sound.
enum SoundClass : std::uint8_t {
  kSecondVowel = align::kPhones,  // the "a" of "sea"
  kWeakR,                         // after a vowel, where many accents drop it
  kWordGap,
  kClasses,
};

struct Symbol {
  char32_t letter : 24;
  std::uint32_t sound : 8;  // an align::Phone or a SoundClass
};
using Symbols = std::span<const Symbol>;

// Equal for the same letters in the same words, whatever their case, accents and punctuation.
Key hash_letters(Symbols symbols, Key so_far = 0);

// Calls use(symbols) for each word.
template <class Use>
void for_each_word(Symbols symbols, const Use& use) {
  for (auto begin = symbols.begin(); begin != symbols.end();) {
    const auto end = std::find_if(begin, symbols.end(), [](Symbol symbol) { return symbol.sound == kWordGap; });
    use(Symbols(begin, end));
    begin = end == symbols.end() ? end : end + 1;
  }
}

// A word's letters in UTF-8, to look it up by.
std::string spelling_of(Symbols word);

// A stretch at whose ends a match may begin and end: a word, or its possessive "'s".
struct Token {
  Range symbols, characters;
  Key key;
  bool is_possessive = false, has_digit = false;
};

// Reuse one for many texts: it keeps its buffers.
class Pronouncer {
 public:
  // Calls use() once for each way of saying `text`, of which there are several only if it has numerals.
  // Fillers such as "um" are left out, unless their key is among `voiced`.
  template <class Use>
  void for_each_reading(const Text& text, align::Language language, std::span<const Key> voiced, const Use& use) {
    const bool english = language == align::Language::kEnglish;
    speech_.set_language(language);
    words_.split(text, align::Splitting::kNormalised);
    readings_.clear();
    for (int style = 0; style < kNumeralStyles; ++style) {
      if (read(english, voiced, style)) use();
      if (!english || !has_digit_) break;
    }
  }

  // Adds the fillers in `text` to `fillers`, each once.
  void collect_fillers(const Text& text, std::vector<Key>& fillers);

  Symbols symbols() const { return symbols_; }
  std::span<const Token> tokens() const { return tokens_; }

 private:
  static constexpr int kNumeralStyles = 5;

  // False if there is no sound, or if an earlier style gave the same ones.
  bool read(bool english, std::span<const Key> voiced, int style);
  void begin_token(int word, bool is_possessive);
  void add_symbols(const align::Sound& sound, bool english);

  align::Words words_;
  align::Speech speech_;
  std::vector<Symbol> symbols_;
  std::vector<Token> tokens_;
  std::vector<Key> readings_;
  std::string spelling_;
  bool has_digit_ = false;
};

}  // namespace arnlu::values
