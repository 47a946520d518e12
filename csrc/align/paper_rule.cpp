#include "align/paper_rule.h"

namespace arnlu::align {
namespace {

constexpr int kReach = 2;           // words by which each edge may differ from where the alignment puts it
constexpr int kSearchedWords = 32;  // a longer entity is tried only where the alignment puts it

}  // namespace

void PaperRule::transfer(Pairing& pairing, std::span<const Entity> entities, std::span<const Range> words,
                         std::span<Transfer> out) {
  claimed_.assign(pairing.asr.size(), false);
  for (const Range entity : words) {
    if (entity.empty()) continue;
    const Range heard = pairing.across(entity);
    std::fill(claimed_.begin() + heard.begin, claimed_.begin() + heard.end, true);
  }
  for (std::size_t i = 0; i < entities.size(); ++i) {
    if (words[i].empty()) continue;
    if (pairing.reappears(words[i])) {
      out[i] = {Fate::kKept, pairing.carry_over(entities[i].characters, words[i]), 1};
    } else {
      out[i] = search(pairing, entities[i].characters, words[i]);
    }
  }
}

// By position, the span across from the entity; by string, the closest of the spans around that one.
Transfer PaperRule::search(Pairing& pairing, Range characters, Range words) {
  const Range across = pairing.across(words);
  const int reach = words.size() <= kSearchedWords ? kReach : 0;
  // The search stops at a word that was matched, or that another entity has.
  Range room = across;
  int before = words.begin, after = words.end;
  while (before > 0 && words.begin - before < 2 * reach && !pairing.is_matched(before - 1)) --before;
  while (after < pairing.gold.size() && after - words.end < 2 * reach && !pairing.is_matched(after)) ++after;
  const int lowest = std::max(pairing.asr_index_after(before), across.begin - reach);
  const int highest = std::min(pairing.asr_index(after), across.end + reach);
  while (room.begin > lowest && !claimed_[room.begin - 1]) --room.begin;
  while (room.end < highest && !claimed_[room.end]) ++room.end;

  pairing.gold.letters(characters, entity_);
  const int length = static_cast<int>(entity_.size());
  int least = length / 2 + 1;
  Range best;
  const auto consider = [&](Range span) {
    if (span.empty()) return;
    const Range heard = pairing.asr.characters(span);
    if (heard.size() > 8 * characters.size() + 64) return;  // hopeless, and not worth reading
    pairing.asr.letters(heard, candidate_);
    if (std::abs(static_cast<int>(candidate_.size()) - length) >= least) return;
    if (const int distance = pairing.aligner.distance(entity_, candidate_); distance < least) {
      least = distance;
      best = span;
    }
  };
  consider(across);
  for (int begin = room.begin; begin <= across.begin + reach && least > 0; ++begin) {
    for (int end = std::max(begin + 1, across.end - reach); end <= room.end; ++end) {
      if (begin != across.begin || end != across.end) consider({begin, end});
    }
  }
  if (best.empty()) return {across.empty() ? Fate::kDeleted : Fate::kDissimilar, {}, 0};
  std::fill(claimed_.begin() + best.begin, claimed_.begin() + best.end, true);
  return {Fate::kKept, pairing.asr.characters(best), 1 - static_cast<float>(least) / std::max(length, 1)};
}

}  // namespace arnlu::align
