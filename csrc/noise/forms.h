// The same speech written down another way: case, punctuation and the form of numbers.
#pragma once

#include "align/words.h"
#include "noise/rewriter.h"

namespace arnlu::noise {

// "$40" as "forty dollars". Empty for a word that is not a numeral.
std::u32string numeral_in_words(const align::Words& words, int word);

// Text with capitals, punctuation or digits loses them, as it does from a CTC recogniser. Any other gains them.
void restyle(const align::Words& words, bool english, const Casing& casing, Rewriter& rewriter);

}  // namespace arnlu::noise
