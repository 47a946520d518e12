// Reads `text`, `asr` and `entities` from lines of JSON, and numbers the labels.
#pragma once

#include <deque>
#include <unordered_map>

#include "align/json_cursor.h"
#include "align/pairing.h"
#include "align/word_times.h"

namespace arnlu::align {

inline constexpr int kMostCharacters = 12'000'000;

// Thrown for a line that cannot be used. Lines count from 0.
struct BadLine {
  std::size_t line;
  const char* reason;
};

// An entity's `value` and `role` in JSON, which transfer keeps. One that it lacks is empty.
struct Meaning {
  int entity;
  std::string_view value, role;
};

// What the output repeats of a row.
struct InputFields {
  std::string_view json;  // up to its closing brace, less any `asr_entities` and `dropped` of an earlier run
  std::span<const Meaning> meanings;  // in order, of the entities that have either field
  const WordTimes& word_times;
};

class RowReader {
 public:
  // Calls use(row) for each line that is not blank. A row is valid until the next is read.
  template <class Use>
  void for_each_row(std::string_view lines, const Use& use) {
    for (std::size_t number = 0; !lines.empty(); ++number) {
      const std::string_view line = lines.substr(0, lines.find('\n'));
      lines.remove_prefix(std::min(line.size() + 1, lines.size()));
      if (JsonCursor(line).is_at_end()) continue;
      try {
        read(line);
        use(row_);
      } catch (const InvalidRow& invalid) {
        throw BadLine{number, invalid.reason};
      }
    }
  }

  // Those of the last row. Its `asr_words` are read only now, since error rates do not need them.
  InputFields input_fields() {
    word_times_.read(asr_words_, row_.asr.size);
    return {input_fields_, meanings_, word_times_};
  }
  // In JSON, by Entity::label.
  const std::deque<std::string>& labels() const { return labels_; }

  std::int64_t rows = 0, rows_without_entities = 0;

 private:
  void read(std::string_view line);
  void clear_entities();
  void read_entity(JsonCursor& json);
  void check_entities();
  void remove_earlier_results(std::string_view line);

  Row row_;
  std::string_view input_fields_, asr_words_;
  WordTimes word_times_;
  std::string rewritten_;
  std::vector<std::uint32_t> gold_buffer_, asr_buffer_, quote_buffer_;
  std::vector<std::pair<std::size_t, std::string_view>> quotes_;  // an entity's index, and the JSON of its `text`
  std::vector<Entity> entities_;
  std::vector<Meaning> meanings_;
  std::deque<std::string> labels_;  // whose strings never move
  std::unordered_map<std::string_view, int> label_numbers_;
};

}  // namespace arnlu::align
