// The sound of a letter, from its neighbours. The rules are rough, since they have only to bring near what sounds
// alike.
#pragma once

#include "align/sounds.h"

namespace arnlu::align {

// Letter `at` of the word must be from a to z. Accents have been folded away.
Phone phone_of_letter(std::span<const Sound> word, int at, Language language);

// Likewise, in one syllable of pinyin.
Phone phone_of_pinyin(std::string_view syllable, int at);

}  // namespace arnlu::align
