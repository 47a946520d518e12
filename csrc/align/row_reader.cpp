#include "align/row_reader.h"

namespace arnlu::align {
namespace {

bool is_result(std::string_view key) { return key == "asr_entities" || key == "dropped"; }

}  // namespace

void RowReader::read(std::string_view line) {
  JsonCursor json(line);
  bool has_gold = false, has_asr = false, has_entities = false, has_results = false;
  entities_.clear();
  const char* start = json.position();
  json.object([&](std::string_view key) {
    if (key == "text") {
      row_.gold = json.string(gold_buffer_), has_gold = true;
    } else if (key == "asr") {
      row_.asr = json.string(asr_buffer_), has_asr = true;
    } else if (key == "entities") {
      entities_.clear();
      has_entities = json.is_next('[') || !json.take("null");
      if (has_entities) json.items('[', ']', [&] { read_entity(json); });
    } else {
      has_results |= is_result(key);
      json.skip_value(2);
    }
  });
  input_fields_ = {start, json.end_of_last_token() - 1};
  if (!json.is_at_end()) throw InvalidRow{"something follows the JSON object"};
  if (!has_gold || !has_asr) throw InvalidRow{R"(it needs "text" and "asr")"};
  if (std::max(row_.gold.size, row_.asr.size) > kMostCharacters) throw InvalidRow{"its text is too long"};
  for (const auto [span, label] : entities_) {
    if (span.begin < 0 || span.empty() || span.end > row_.gold.size) throw InvalidRow{"an entity is out of range"};
  }
  if (has_results) remove_earlier_results(line);
  row_.entities = entities_;
  ++rows, rows_without_entities += !has_entities;
}

void RowReader::read_entity(JsonCursor& json) {
  Range span{-1, -1};
  std::string_view label;
  json.object([&](std::string_view key) {
    if (key == "start" || key == "end") {
      (key == "start" ? span.begin : span.end) = json.integer();
    } else if (key == "label") {
      const char* start = json.position();
      json.is_next('"') ? json.skip_value(4) : void(json.integer());
      label = {start, json.end_of_last_token()};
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
  entities_.push_back({span, known->second});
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
