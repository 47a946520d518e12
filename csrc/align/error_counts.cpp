#include "align/error_counts.h"

#include <bit>

namespace arnlu::align {
namespace {

void read_letters(const Words& words, Range range, std::vector<Key>& letters) {
  words.letters(range.empty() ? Range{} : words.characters(range), letters);
}

}  // namespace

void Counts::add_path(std::string_view path) {
  int gold_words = 0, substituted = 0, deleted = 0, inserted = 0;
  for (const char edit : path) {
    gold_words += takes_reference(edit);
    substituted += edit == kSubstitute;
    deleted += edit == kDelete;
    inserted += edit == kInsert;
  }
  words += gold_words;
  substitutions += substituted;
  deletions += deleted;
  insertions += inserted;
}

void ErrorCounter::add(const Row& row) {
  path_.clear();
  words_.align(row.gold, row.asr, path_);
  total.add_path(path_);
  add_characters({0, 0, 0}, static_cast<int>(path_.size()), total);

  steps_.clear();
  for (Step step{0, 0, 0}; step.edit < static_cast<int>(path_.size()); ++step.edit) {
    const char edit = path_[step.edit];
    if (is_error(edit)) add_confusion(edit == kInsert ? -1 : step.gold, edit == kDelete ? -1 : step.asr);
    if (takes_reference(edit)) steps_.push_back(step);
    step.gold += takes_reference(edit);
    step.asr += takes_hypothesis(edit);
  }
  for (const Entity& entity : row.entities) add_entity(entity);
}

void ErrorCounter::add_confusion(int gold_word, int asr_word) {
  const Words &gold = words_.reference, &asr = words_.hypothesis;
  const Key key = (gold_word < 0 ? 0 : gold.key(gold_word)) ^ std::rotl(asr_word < 0 ? 0 : asr.key(asr_word), 1);
  Confusion& confusion = confusions[key];
  if (confusion.count++) return;
  if (gold_word >= 0) gold.spell(gold_word, confusion.gold);
  if (asr_word >= 0) asr.spell(asr_word, confusion.asr);
}

// Over the edits from `first` up to `end`. A phrase that was said alike has no errors, however it was written.
void ErrorCounter::add_characters(Step first, int end, Counts& counts) {
  Range gold{first.gold, first.gold}, asr{first.asr, first.asr};
  for (const char edit : std::string_view(path_).substr(first.edit, end - first.edit)) {
    const bool is_said_alike = is_in_phrase(edit);
    if (is_said_alike) compare_letters(gold, asr, counts);
    gold.end += takes_reference(edit);
    asr.end += takes_hypothesis(edit);
    if (is_said_alike) {
      gold.begin = gold.end;
      asr.begin = asr.end;
    }
  }
  compare_letters(gold, asr, counts);
  if (gold.begin > first.gold) read_letters(words_.reference, {first.gold, gold.end}, gold_letters_);
  counts.characters += static_cast<std::int64_t>(gold_letters_.size());
}

void ErrorCounter::compare_letters(Range gold, Range asr, Counts& counts) {
  read_letters(words_.reference, gold, gold_letters_);
  read_letters(words_.hypothesis, asr, asr_letters_);
  counts.character_errors += aligner_.distance(gold_letters_, asr_letters_);
}

// An entity's errors are those on its words and the insertions among them. Insertions beside a substituted edge
// word count too: they are most often the rest of that word, as when "25" is heard as "twenty nine".
void ErrorCounter::add_entity(const Entity& entity) {
  if (static_cast<int>(by_label.size()) <= entity.label) by_label.resize(entity.label + 1);
  const Range words = words_.reference.touching(entity.characters);
  if (words.empty()) return;
  Step first = steps_[words.begin];
  int end = steps_[words.end - 1].edit + 1;
  if (path_[end - 1] == kSubstitute) {
    while (end < static_cast<int>(path_.size()) && path_[end] == kInsert) ++end;
  }
  if (path_[first.edit] == kSubstitute) {
    for (; first.edit > 0 && path_[first.edit - 1] == kInsert; --first.edit) --first.asr;
  }
  by_label[entity.label].add_path(std::string_view(path_).substr(first.edit, end - first.edit));
  add_characters(first, end, by_label[entity.label]);
}

}  // namespace arnlu::align
