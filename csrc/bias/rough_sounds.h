// How far two texts are apart to the ear. Any fluent sentence has some probability to a recogniser, whatever was said,
// so a bias must also answer to this.
#pragma once

#include <string>
#include <string_view>

namespace arnlu::bias {

// Adds the letters of a word as it is said, with one letter for all those that a recogniser easily confuses.
// "more bark" gives "marapark". The letters of other scripts stay as they are.
void append_sounds(std::string& sounds, std::string_view word);

// The edits that turn `sounds` into some beginning of `heard`, which may have got further.
int edits_to_beginning(std::string_view sounds, std::string_view heard);

}  // namespace arnlu::bias
