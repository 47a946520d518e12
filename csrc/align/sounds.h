// Letters as sounds, and what it costs to hear one as another.
//
// Each letter keeps its own entry, so equal spellings cost nothing however they are split into words. Spelling
// rules only set its sound, and its weight: what it costs to lose it, which for a silent letter is next to nothing.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "align/text.h"

namespace arnlu::align {

// clang-format off
enum Phone : std::uint8_t {
  kA, kE, kI, kO, kU,
  kP, kB, kT, kD, kK, kG, kF, kV, kS, kZ, kSh, kCh, kJ, kTh, kM, kN, kL, kR, kW, kY, kH, kX,
  kSilent,
  kUnknown,    // a digit, a sign, or a letter of another alphabet
  kSyllable,   // a character of a script with no spaces
  kCharacter,  // follows the pinyin of a Chinese character, and tells it from others that are said alike
  kPhones,
};
// clang-format on

// Whose spelling is read. Chinese characters are read as Mandarin in all but Japanese.
enum class Language : std::uint8_t { kEnglish, kGerman, kSpanish, kFrench, kJapanese, kOther };
Language language_named(std::string_view code);

// What lies just before a sound, from the most natural place for a span to end to the least.
enum class Edge : std::uint8_t { kWord, kSeam, kClitic, kLetter, kNone };

// What a word does in a number or a date. A joiner is an unspoken mark inside a word, like the slash of "24/7".
enum class Part : std::uint8_t { kOther, kNumber, kMonth, kLink, kSign, kUnreadDigits, kJoiner };

struct Sound {
  char32_t letter;
  Range source;  // the characters that it stands for
  Phone phone = kUnknown;
  std::uint8_t weight = 10;
  Edge edge = Edge::kLetter;
  Part part = Part::kOther;
};

// Sets the phone and weight of one run of letters.
void sound_out(std::span<Sound> letters, Language language);

// Appends the pinyin of a Chinese character, and then the character. False for anything else.
bool sound_out_character(const Sound& character, Language language, std::vector<Sound>& out);

// The cost of hearing one phone as another, when their letters differ.
extern const std::array<std::array<std::uint8_t, 32>, kPhones> kConfusion;

}  // namespace arnlu::align
