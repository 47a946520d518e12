// Cuts two long transcripts at phrases that each holds once, so that aligning them takes linear time.
#pragma once

#include "align/levenshtein.h"

namespace arnlu::align {

// Appends a path to `path`: the cheapest one for up to a thousand words, and beyond that the cheapest
// between landmarks. Label transfer can afford that; error rates cannot, and call Levenshtein::align.
void align_between_landmarks(Levenshtein& aligner, Levenshtein::Keys gold, Levenshtein::Keys asr, std::string& path);

}  // namespace arnlu::align
