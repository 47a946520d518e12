#include "align/word_times.h"

#include <algorithm>

namespace arnlu::align {

void WordTimes::read(std::string_view words, int asr_size) {
  words_.clear();
  JsonCursor json(words);
  if (words.empty() || json.take("null")) return;
  json.items('[', ']', [&] { read_word(json, asr_size); });
  const auto by_start = [](const Word& a, const Word& b) { return a.characters.begin < b.characters.begin; };
  if (!std::is_sorted(words_.begin(), words_.end(), by_start)) std::sort(words_.begin(), words_.end(), by_start);
  int furthest_end = 0;
  for (Word& word : words_) word.furthest_end = furthest_end = std::max(furthest_end, word.characters.end);
}

void WordTimes::read_word(JsonCursor& json, int asr_size) {
  Range characters{-1, -1};
  Time time;
  int numbers = 0;
  bool is_timed = false;
  json.object([&](std::string_view key) {
    if (key == "start" || key == "end") {
      (key == "start" ? characters.begin : characters.end) = json.integer();
    } else if (key == "time") {
      numbers = 0;
      is_timed = !json.take("null");
      if (is_timed) json.items('[', ']', [&] { (numbers++ ? time.to : time.from) = json.number(); });
    } else {
      json.skip_value(4);
    }
  });
  if (characters.begin < 0 || characters.empty() || characters.end > asr_size)
    throw InvalidRow{R"(an entry of "asr_words" lies outside "asr")"};
  if (is_timed && numbers != 2) throw InvalidRow{"a word's time is not two numbers"};
  if (is_timed) words_.push_back({characters, time, 0});
}

std::optional<Time> WordTimes::of(Range span) const {
  std::optional<Time> time;
  auto word = std::partition_point(words_.begin(), words_.end(),
                                   [&](const Word& word) { return word.furthest_end <= span.begin; });
  for (; word != words_.end() && word->characters.begin < span.end; ++word) {
    if (word->characters.end <= span.begin) continue;
    if (!time) time = word->time;
    if (word->time.from.value() < time->from.value()) time->from = word->time.from;
    if (word->time.to.value() > time->to.value()) time->to = word->time.to;
  }
  return time;
}

}  // namespace arnlu::align
