// The default rule: compare what was said, not how it was written.
//
// Entities whose words reappear are carried over. Each of the others is widened to the solid matches on either side
// of it, and that passage is read aloud in both transcripts (speech.h) and aligned by sound (boundaries.h).
#pragma once

#include "align/boundaries.h"
#include "align/pairing.h"
#include "align/passage_language.h"

namespace arnlu::align {

class SpokenRule {
 public:
  explicit SpokenRule(LanguageChoice language) : language_(std::move(language)) {}

  // `words` are the gold words of each entity. Transfers whose entities have none are left as they are.
  // Every span that is found is returned with its score; the caller drops those that score too low.
  void transfer(const Pairing& pairing, std::span<const Entity> entities, std::span<const Range> words,
                std::span<Transfer> out);

 private:
  struct Member {
    int entity;
    Range words, context;
    bool reappears;
  };
  struct Boundary {
    int character;
    bool is_start;
    int member;
  };
  struct Passage {
    Range gold, asr;  // words
    std::span<const Member> members;
  };

  bool is_anchor(int word) const;
  Range widen(Range words) const;
  void solve(const Passage& passage);
  bool read_aloud(const Passage& passage);
  void make_cuts(const Passage& passage);
  void take_whole_numbers(Cut& cut, bool ends, bool starts) const;
  Transfer judge(const Member& member, Cut start, Cut end) const;
  Transfer by_position(const Member& member, Range room) const;

  LanguageChoice language_;
  const Pairing* pairing_ = nullptr;
  std::span<const Entity> entities_;
  std::span<Transfer> out_;

  std::vector<Member> members_;
  std::vector<Boundary> boundaries_;
  std::vector<Cut> cuts_;
  std::vector<Range> cuts_of_member_;
  std::vector<Key> voiced_;
  PassageReading reading_;
  Speech gold_, asr_;
  BoundaryFinder finder_;
};

}  // namespace arnlu::align
