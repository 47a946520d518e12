// The same speech written down another way: case, punctuation and the form of numbers.
#pragma once

#include "align/words.h"
#include "noise/rewriter.h"

namespace arnlu::noise {

// A value in words: "-$40" as "minus forty dollars", "example.com" as "example dot com". Empty for a plain word.
// An amount takes in the scale after it, as in "$5 million", and `word` then moves on to that.
std::u32string value_in_words(const align::Words& words, int& word, const Rewriter& rewriter);

// Text with capitals, punctuation or digits loses them, as it does from a CTC recogniser. Any other gains them.
void restyle(const align::Words& words, bool english, const Casing& casing, Rewriter& rewriter);

}  // namespace arnlu::noise
