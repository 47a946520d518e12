// What kind of character a code point is, and what it is compared as: no case, no accents, no width or style.
#pragma once

#include <cstdint>

namespace arnlu::align {

enum class Kind : std::uint8_t {
  kSpace,
  kPunctuation,
  kLetter,
  kDigit,
  kSign,      // read aloud as a word: currencies and % & + @
  kUnspaced,  // a letter of a script with no spaces, which is taken as a word by itself
  kMark,      // belongs to the character before it
  kEmoji,
};

// Written by make_unicode_table.py. An entry is 3 bits of kind, 1 for "folds", 5 of length, then an index into kFolds.
extern const std::uint16_t kPageOf[];
extern const std::uint32_t kEntries[];
extern const char32_t kFolds[];

inline std::uint32_t unicode_entry(char32_t code) {
  if (code < 0x32400) return kEntries[kPageOf[code / 128] * 128 + code % 128];
  const bool is_tag_or_selector = code >= 0xE0000 && code < 0xE1000;
  return is_tag_or_selector ? static_cast<std::uint32_t>(Kind::kMark) | 8 : static_cast<std::uint32_t>(Kind::kUnspaced);
}

inline Kind kind_of(char32_t code) { return static_cast<Kind>(unicode_entry(code) & 7); }

// Calls emit(code point) for each of the none, one or several that `code` folds to.
template <class Emit>
void fold(char32_t code, const Emit& emit) {
  if (code < 0x80) return emit(code - 'A' < 26 ? code | 0x20 : code);
  const std::uint32_t entry = unicode_entry(code);
  if (!(entry & 8)) return emit(code);
  for (std::uint32_t i = 0; i < (entry >> 4 & 31); ++i) emit(kFolds[(entry >> 9) + i]);
}

// What `code` folds to, or a space if that is several code points.
inline char32_t fold_to_one(char32_t code) {
  char32_t only = 0;
  fold(code, [&](char32_t part) { only = only ? U' ' : part; });
  return only;
}

inline bool is_alphanumeric(Kind kind) { return kind == Kind::kLetter || kind == Kind::kDigit; }
inline bool is_currency(char32_t code) { return code == '$' || (code > 0x7f && kind_of(code) == Kind::kSign); }
inline bool is_capital(char32_t code) { return code >= 'A' && code <= 'Z'; }
inline bool is_digit(char32_t code) { return code >= '0' && code <= '9'; }
inline bool is_ascii_letter(char32_t code) { return code >= 'a' && code <= 'z'; }

}  // namespace arnlu::align
