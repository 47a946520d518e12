#include "align/error_counts.h"

#include <bit>

namespace arnlu::align {

void Counts::add_path(std::string_view path) {
  int substituted = 0, deleted = 0, inserted = 0;
  for (const char edit : path)
    substituted += edit == kSubstitute, deleted += edit == kDelete, inserted += edit == kInsert;
  words += static_cast<int>(path.size()) - inserted;
  substitutions += substituted, deletions += deleted, insertions += inserted;
}

void ErrorCounter::add(const Row& row) {
  gold_.split(row.gold, splitting_);
  asr_.split(row.asr, splitting_);
  path_.clear();
  aligner_.align(gold_.keys(), asr_.keys(), path_);
  total.add_path(path_);
  add_characters({0, gold_.size()}, {0, asr_.size()}, total);

  steps_.clear();
  int heard = 0;
  for (int at = 0; at < static_cast<int>(path_.size()); ++at) {
    const char edit = path_[at];
    if (edit != kMatch)
      add_confusion(edit == kInsert ? -1 : static_cast<int>(steps_.size()), edit == kDelete ? -1 : heard);
    if (edit != kInsert) steps_.push_back({at, heard});
    heard += edit != kDelete;
  }
  for (const Entity& entity : row.entities) add_entity(entity);
}

void ErrorCounter::add_confusion(int gold_word, int asr_word) {
  const Key key = (gold_word < 0 ? 0 : gold_.key(gold_word)) ^ std::rotl(asr_word < 0 ? 0 : asr_.key(asr_word), 1);
  Confusion& confusion = confusions[key];
  if (confusion.count++) return;
  if (gold_word >= 0) gold_.spell(gold_word, confusion.gold);
  if (asr_word >= 0) asr_.spell(asr_word, confusion.asr);
}

void ErrorCounter::add_characters(Range gold, Range asr, Counts& counts) {
  gold_.letters(gold.empty() ? Range{} : gold_.characters(gold), gold_letters_);
  asr_.letters(asr.empty() ? Range{} : asr_.characters(asr), asr_letters_);
  counts.characters += static_cast<std::int64_t>(gold_letters_.size());
  counts.character_errors += aligner_.distance(gold_letters_, asr_letters_);
}

// An entity's errors are those on its words and the insertions among them. Insertions beside a substituted edge
// word count too: they are most often the rest of that word, as when "25" is heard as "twenty five".
void ErrorCounter::add_entity(const Entity& entity) {
  if (static_cast<int>(by_label.size()) <= entity.label) by_label.resize(entity.label + 1);
  const Range words = gold_.touching(entity.characters);
  if (words.empty()) return;
  const Step first = steps_[words.begin], last = steps_[words.end - 1];
  Range edits{first.edit, last.edit + 1}, heard{first.asr, last.asr + (path_[last.edit] != kDelete)};
  if (path_[first.edit] == kSubstitute) {
    for (; edits.begin > 0 && path_[edits.begin - 1] == kInsert; --edits.begin) --heard.begin;
  }
  if (path_[last.edit] == kSubstitute) {
    for (; edits.end < static_cast<int>(path_.size()) && path_[edits.end] == kInsert; ++edits.end) ++heard.end;
  }
  by_label[entity.label].add_path(std::string_view(path_).substr(edits.begin, edits.size()));
  add_characters(words, heard, by_label[entity.label]);
}

}  // namespace arnlu::align
