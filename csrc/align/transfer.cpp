#include "align/transfer.h"

#include <cmath>
#include <tuple>

namespace arnlu::align {
namespace {

bool is_same(const Text& a, const Text& b) {
  return a.size == b.size &&
         a.visit([&](const auto* x) { return b.visit([&](const auto* y) { return std::equal(x, x + a.size, y); }); });
}

Range shared(Range a, Range b) { return {std::max(a.begin, b.begin), std::min(a.end, b.end)}; }

}  // namespace

void Transferrer::transfer(const Row& row, std::span<Transfer> out) {
  if (row.entities.empty()) return;
  if (is_same(row.gold, row.asr)) {
    for (std::size_t i = 0; i < out.size(); ++i) out[i] = {Fate::kKept, row.entities[i].characters, 1};
    return;
  }
  pairing_.align(row);
  words_.clear();
  for (std::size_t i = 0; i < out.size(); ++i) {
    words_.push_back(pairing_.gold.touching(row.entities[i].characters));
    out[i] = {Fate::kNoWords, {}, 0};
  }
  if (options_.paper_rule) {
    paper_.transfer(pairing_, row.entities, words_, out);
  } else {
    spoken_.transfer(pairing_, row.entities, words_, out);
  }
  for (Transfer& transfer : out) {
    if (transfer.fate != Fate::kKept) continue;
    // The score is compared as it is written, so that filtering the output later gives the same spans.
    transfer.score = std::round(transfer.score * 1000) / 1000;
    if (transfer.characters.empty()) transfer.fate = Fate::kDeleted;
    if (transfer.score < options_.min_score) transfer.fate = Fate::kDissimilar;
  }
  if (out.size() > 1) keep_structure(row.entities, out);
}

// The rules keep order and nesting word by word. This settles what is left: two entities that both reach for one
// character, such as the same full stop, and an entity whose parent stops short of its punctuation.
void Transferrer::keep_structure(std::span<const Entity> entities, std::span<Transfer> out) {
  order_.clear();
  for (int i = 0; i < static_cast<int>(out.size()); ++i) {
    if (out[i].fate == Fate::kKept) order_.push_back(i);
  }
  const auto outermost_first = [&](int a, int b) {
    const Range x = entities[a].characters, y = entities[b].characters;
    return std::tie(x.begin, y.end, a) < std::tie(y.begin, x.end, b);
  };
  if (!std::is_sorted(order_.begin(), order_.end(), outermost_first))
    std::sort(order_.begin(), order_.end(), outermost_first);

  open_.clear();  // entities that reach past the start of this one, the latest to end first
  int taken = 0;  // ASR characters that belong to entities that have ended
  for (const int i : order_) {
    const Range gold = entities[i].characters;
    for (; !open_.empty() && entities[open_.back().entity].characters.end <= gold.begin; open_.pop_back()) {
      taken = std::max(taken, out[open_.back().entity].characters.end);
    }
    Range& span = out[i].characters;
    span.begin = std::max(span.begin, taken);
    auto slot = open_.end();
    while (slot != open_.begin() && entities[slot[-1].entity].characters.end < gold.end) --slot;
    if (slot != open_.begin()) {
      const auto [parent, room] = slot[-1];
      const Range outer = entities[parent].characters;
      if (outer.begin == gold.begin && outer.end == gold.end) out[i] = out[parent];  // two labels on one mention
      span = shared(span, room);
    }
    if (span.empty()) {
      out[i].fate = Fate::kDeleted;
    } else {
      // Those after it cross it, so what lies within one of them from here on lies within this one too.
      for (slot = open_.insert(slot, {i, span}); ++slot != open_.end();) slot->room = shared(slot->room, span);
    }
  }
}

}  // namespace arnlu::align
