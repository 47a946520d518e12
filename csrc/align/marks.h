// Which punctuation is part of a value, and so of its word: the sign of -5, the dots of an address, the # of C#.
// Any other punctuation is a writer's or a recogniser's choice, and is in no word.
#pragma once

#include "align/text.h"

namespace arnlu::align {

// A word with the marks at its edges: "-5", ".5", "-$5", "#12", "<5", ".NET", "C#", "A-".
// A hyphen that follows a word, as in "5-10" or "COVID-19", is no sign.
Range with_edge_marks(const Text& text, Range word);

// How the punctuation between two words ties them.
enum class Link {
  kNone,
  kInAddress,  // only within an address: the hyphen of "bo-nash@example.net"
  kNumeric,    // always: "3/4", "$-5", "1e-5"
  kAddress,    // always, and it makes an address of the words around it: "example.net", "bo_nash"
};

Link link_between(const Text& text, Range left, Range right);

// Whether the word is part of an address whatever its links are: "bo@example", "/usr".
bool marks_address(const Text& text, Range word);

}  // namespace arnlu::align
