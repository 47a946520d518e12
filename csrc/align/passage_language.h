// Chooses the language that a passage is read aloud in, and has its numerals put into that language's words.
//
// The core reads only English numerals. Others come from CLDR's rules, through a reader that Python supplies.
#pragma once

#include <functional>

#include "align/speech.h"

namespace arnlu::align {

struct Excerpt {
  const Text& text;
  Range characters;
};

struct PassageReading {
  Language language = Language::kEnglish;
  std::vector<Respelling> gold, asr;  // in the order of their texts
};

struct LanguageChoice {
  Language usual = Language::kEnglish;
  bool is_certain = true;  // if not, a passage with numerals may turn out to be in another language
  // Changes `reading` unless the passage is English. `context` is the gold text around it. Threads share it.
  std::function<void(Excerpt context, Excerpt gold, Excerpt asr, PassageReading& reading)> read_numerals = nullptr;
};

// The ranges are of words.
void choose_reading(const LanguageChoice& choice, const Words& gold, Range gold_words, const Words& asr,
                    Range asr_words, PassageReading& reading);

}  // namespace arnlu::align
