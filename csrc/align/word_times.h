// When a span of `asr` was said, from the row's `asr_words`. arnlu/records/times.py does the same for predictions.
#pragma once

#include <optional>

#include "align/json_cursor.h"

namespace arnlu::align {

struct Time {
  JsonNumber from, to;
};

class WordTimes {
 public:
  // `json` is the value of `asr_words`, or empty. Throws InvalidRow.
  void read(std::string_view json, int asr_size);
  // From the earliest start to the latest end of the timed words that it touches.
  std::optional<Time> of(Range span) const;

 private:
  struct Word {
    Range characters;
    Time time;
    int furthest_end;  // of this word and those before it, since words may overlap
  };

  void read_word(JsonCursor& json, int asr_size);

  std::vector<Word> words_;
};

}  // namespace arnlu::align
