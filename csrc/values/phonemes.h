// English letters as phonemes: from a dictionary where it has the word, and else from the spelling.
#pragma once

#include <array>

#include "align/dictionary.h"
#include "values/pronunciation.h"

namespace arnlu::values {

// ARPAbet, with ER as AH R, and with DH, NG and ZH merged into their neighbours. The vowels come first.
constexpr std::array<std::string_view, 35> kPhonemes{
    "AA", "AE", "AH", "AO", "AW", "AY", "EH", "EY", "IH", "IY", "OW", "OY", "UH", "UW", "P", "B", "T", "D",
    "K",  "G",  "F",  "V",  "S",  "Z",  "SH", "CH", "JH", "TH", "M",  "N",  "L",  "R",  "W", "Y", "HH"};
constexpr int kVowelPhonemes = 14;

// How clearly a phoneme is said.
enum Prominence : std::uint8_t {
  kStrong,  // a stressed vowel, or a consonant that begins a word
  kPlain,
  kWeak,  // an unstressed vowel, or a consonant with no vowel after it
  kProminences,
};

// In a phoneme's symbol, `letter` indexes kPhonemes, and `sound` is that index + its prominence * kPhonemes.size().
// `out` is left empty if some letter is not English.
void to_phonemes(Symbols letters, const align::Dictionary& dictionary, std::vector<Symbol>& out);

}  // namespace arnlu::values
