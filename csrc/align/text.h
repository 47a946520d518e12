// Borrowed text, indexed by code point.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>

#include "align/unicode.h"

namespace arnlu::align {

// A half-open range of code points, words or sounds.
struct Range {
  int begin = 0, end = 0;

  int size() const { return end - begin; }
  bool empty() const { return end <= begin; }
};

// Code points stored in 1, 2 or 4 bytes each, as Python stores a string.
struct Text {
  const void* data = nullptr;
  int size = 0;
  int width = 1;
  bool ascii = true;

  // Calls use(pointer to the code points), in their own type.
  template <class Use>
  auto visit(const Use& use) const {
    if (width == 1) return use(static_cast<const std::uint8_t*>(data));
    return width == 2 ? use(static_cast<const std::uint16_t*>(data)) : use(static_cast<const std::uint32_t*>(data));
  }
  char32_t operator[](int at) const {
    return visit([at](const auto* codes) -> char32_t { return codes[at]; });
  }
  // A space outside the text, for looking at a neighbour.
  char32_t peek(int at) const { return at >= 0 && at < size ? (*this)[at] : U' '; }

  // Calls emit(folded code point, where it came from) through `range`.
  template <class Emit>
  void fold(Range range, const Emit& emit) const {
    for (int at = range.begin; at < range.end; ++at) align::fold((*this)[at], [&](char32_t code) { emit(code, at); });
  }
};

inline void append_utf8(std::string& out, char32_t code) {
  const int extra = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
  out += static_cast<char>(extra ? (0xff80 >> extra | code >> 6 * extra) : code);
  for (int i = extra; i-- > 0;) out += static_cast<char>(0x80 | (code >> 6 * i & 0x3f));
}

}  // namespace arnlu::align
