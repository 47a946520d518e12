// The English words that label transfer knows by name.
#pragma once

#include <string_view>

#include "align/sounds.h"
#include "align/words.h"

namespace arnlu::align::english {

// The words that numerals are read with. Zero to nineteen are their own values.
// clang-format off
enum Term : std::uint8_t {
  kZero = 0, kOne = 1,
  kTwenty = 20,  // to ninety
  kHundred = 28, kThousand, kMillion, kBillion, kTrillion,
  kHalf, kQuarter,
  kJanuary,  // to December
  kNovember = kJanuary + 10,
  kPoint = kJanuary + 12, kAnd, kArticle, kOf, kPast,
  kTo, kDot, kOClock, kCents, kCurrency,
  kTerms,
};
// clang-format on
static_assert(kTerms <= 64);

enum class Role : std::uint8_t {
  kTerm,
  kOrdinal,       // of `term`
  kFiller,        // "uh"
  kNoise,         // not speech, when in brackets: "[laughter]"
  kAbbreviation,  // read as `spoken`
  kZeroInNumber,  // "oh"
  kRepeater,      // "double": `term` is how many times
  kRoman,         // in capitals, a numeral worth `term`
  kLetterName,    // "sierra": `term` is the letter's index in the alphabet
};

struct Lexeme {
  Role role;
  Term term = kZero;
  std::string_view spoken = {};
};

const Lexeme* look_up(Key word);

std::string_view spell(Term term, bool ordinal);
std::string_view spell_sign(char32_t sign);  // empty if it has no name here
std::string_view letter_name(int letter);    // in the NATO alphabet, from 0 for "alpha"

// Where a mark stands in its word.
enum class MarkPosition { kBeforeNumber, kBeforeLetters, kBetweenDigits, kInside, kAfter };

// What a mark may be called, the usual name first. The names are separated by commas.
std::string_view mark_names(char32_t mark, MarkPosition position);
// Likewise for a unit that is spelt as a filler is: "mm", "um", "Ah". Empty for any other word.
std::string_view unit_names(Key word);

inline bool is_scale(Term term) { return term >= kHundred && term <= kTrillion; }
inline Part part_of(Term term) {
  return term < kJanuary ? Part::kNumber : term < kPoint ? Part::kMonth : term < kTo ? Part::kLink : Part::kOther;
}

// Which terms a stretch of speech holds, counted up to two.
struct TermBag {
  std::uint64_t once = 0, twice = 0, ordinals = 0;
  std::uint32_t letter_names = 0;  // a bit for each letter whose name it holds

  bool has(int term) const { return once >> term & 1; }
  void add(Term term, bool ordinal = false) {
    const std::uint64_t bit = 1ull << term;
    twice |= once & bit;
    once |= bit;
    if (ordinal) ordinals |= bit;
    if (term == kNovember) letter_names |= 1 << ('n' - 'a');
  }
};

}  // namespace arnlu::align::english
