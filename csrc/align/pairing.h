// A gold and an ASR transcript, split into words and aligned. Both transfer rules start from this.
#pragma once

#include "align/levenshtein.h"

namespace arnlu::align {

struct Entity {
  Range characters;
  int label;  // a number that the caller gives meaning to
};

struct Row {
  Text gold, asr;
  std::span<const Entity> entities;
};

enum class Fate : int { kKept, kDeleted, kDissimilar, kNoWords, kCount };

struct Transfer {
  Fate fate = Fate::kDeleted;
  Range characters;  // in the ASR text
  float score = 0;
};

class Pairing {
 public:
  void align(const Row& row);

  // The ASR word that gold word `word` was substituted by or matched with; if deleted, the one after the gap.
  int asr_index(int word) const { return links_[word].asr_index; }
  // The first ASR word after those that the gold words before `word` account for. `word` may be gold.size().
  int asr_index_after(int word) const {
    return word ? links_[word - 1].asr_index + (links_[word - 1].edit != kDelete) : 0;
  }
  bool is_matched(int word) const { return word >= 0 && word < gold.size() && links_[word].edit == kMatch; }
  int matches(Range words) const { return links_[words.end].matches_before - links_[words.begin].matches_before; }

  // The ASR words across from some gold words: insertions among them are taken, those at their edges are not.
  Range across(Range words) const { return {asr_index(words.begin), asr_index_after(words.end)}; }
  bool reappears(Range words) const { return matches(words) == words.size() && across(words).size() == words.size(); }
  // Where an entity is in the ASR text, given that its words reappear. It may start or end inside one.
  Range carry_over(Range characters, Range words) const;

  Words gold, asr;
  Levenshtein aligner;

 private:
  struct Link {
    int asr_index, matches_before;
    char edit;
  };

  int same_point(int word, int character) const;

  std::string path_;
  std::vector<Link> links_;
};

}  // namespace arnlu::align
