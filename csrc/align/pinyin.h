// How Chinese characters are said in Mandarin.
#pragma once

#include <cstdint>
#include <string_view>

namespace arnlu::align {

// Written by make_pinyin_table.py.
extern const char kSyllables[][8];
extern const std::uint16_t kSyllableOf[];

// A character's commonest reading, with no tone and with "v" for "ü". Empty for anything but a Chinese character.
inline std::string_view pinyin_of(char32_t code) {
  constexpr char32_t kFirst = 0x3400, kEnd = 0xA000;
  return code >= kFirst && code < kEnd ? kSyllables[kSyllableOf[code - kFirst]] : "";
}

}  // namespace arnlu::align
