#include "align/row_reader.h"

namespace arnlu::align {
namespace {

bool is_result(std::string_view key) { return key == "asr_entities" || key == "dropped"; }

// The JSON of a string or an integer.
std::string_view read_name(JsonCursor& json) {
  const char* start = json.position();
  if (json.is_next('"')) {
    json.skip_value(4);
  } else {
    json.integer();
  }
  return {start, json.end_of_last_token()};
}

// The JSON of a string, a number or a boolean; empty for null.
std::string_view read_scalar(JsonCursor& json) {
  if (json.take("null")) return {};
  if (json.is_next('{') || json.is_next('[')) throw InvalidRow{"an entity has a list or an object for a single value"};
  const char* start = json.position();
  json.skip_value(4);
  return {start, json.end_of_last_token()};
}

}  // namespace

void RowReader::read(std::string_view line) {
  JsonCursor json(line);
  bool has_gold = false, has_asr = false, has_entities = false, has_results = false;
  clear_entities();
  asr_words_ = {};
  const char* start = json.position();
  json.object([&](std::string_view key) {
    if (key == "text") {
      row_.gold = json.string(gold_buffer_);
      has_gold = true;
    } else if (key == "asr") {
      row_.asr = json.string(asr_buffer_);
      has_asr = true;
    } else if (key == "entities") {
      clear_entities();
      has_entities = json.is_next('[') || !json.take("null");
      if (has_entities) json.items('[', ']', [&] { read_entity(json); });
    } else if (key == "asr_words") {
      const char* words = json.position();
      json.skip_value(2);
      asr_words_ = {words, json.end_of_last_token()};
    } else {
      has_results |= is_result(key);
      json.skip_value(2);
    }
  });
  input_fields_ = {start, json.end_of_last_token() - 1};
  if (!json.is_at_end()) throw InvalidRow{"something follows the JSON object"};
  if (!has_gold || !has_asr) throw InvalidRow{R"(it needs "text" and "asr")"};
  if (std::max(row_.gold.size, row_.asr.size) > kMostCharacters) throw InvalidRow{"its text is too long"};
  check_entities();
  if (has_results) remove_earlier_results(line);
  row_.entities = entities_;
  ++rows;
  if (!has_entities) ++rows_without_entities;
}

void RowReader::clear_entities() {
  entities_.clear();
  quotes_.clear();
  meanings_.clear();
}

void RowReader::read_entity(JsonCursor& json) {
  Range span{-1, -1};
  std::string_view label, quote, value, role;
  json.object([&](std::string_view key) {
    if (key == "start" || key == "end") {
      (key == "start" ? span.begin : span.end) = json.integer();
    } else if (key == "label") {
      label = read_name(json);
    } else if (key == "text") {
      quote = read_scalar(json);
    } else if (key == "value") {
      value = read_scalar(json);
    } else if (key == "role") {
      role = json.take("null") ? std::string_view() : read_name(json);
    } else {
      json.skip_value(4);
    }
  });
  if (label.empty()) throw InvalidRow{"an entity has no label"};
  auto known = label_numbers_.find(label);
  if (known == label_numbers_.end()) {
    const int number = static_cast<int>(labels_.size());
    known = label_numbers_.emplace(labels_.emplace_back(label), number).first;
  }
  if (!quote.empty()) quotes_.emplace_back(entities_.size(), quote);
  if (!value.empty() || !role.empty()) meanings_.push_back({static_cast<int>(entities_.size()), value, role});
  entities_.push_back({span, known->second});
}

// The row's own `text` may come after its entities, so this waits for the whole line.
void RowReader::check_entities() {
  for (const auto [span, label] : entities_) {
    if (span.begin < 0 || span.empty() || span.end > row_.gold.size) throw InvalidRow{"an entity is out of range"};
  }
  for (const auto& [entity, json] : quotes_) {
    const Text quote = JsonCursor(json).string(quote_buffer_);
    const Range span = entities_[entity].characters;
    bool is_slice = quote.size == span.size();
    for (int index = 0; is_slice && index < quote.size; ++index)
      is_slice = quote[index] == row_.gold[span.begin + index];
    if (!is_slice) throw InvalidRow{"an entity's text is not at its offsets"};
  }
}

void RowReader::remove_earlier_results(std::string_view line) {
  JsonCursor json(line);
  const char* member = json.position() + 1;
  rewritten_.clear();
  json.object([&](std::string_view key) {
    json.skip_value(2);
    if (!is_result(key)) rewritten_.append(1, rewritten_.empty() ? '{' : ',').append(member, json.position());
    member = json.position() + 1;
  });
  input_fields_ = rewritten_;
}

}  // namespace arnlu::align
