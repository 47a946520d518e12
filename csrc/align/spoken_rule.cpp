#include "align/spoken_rule.h"

#include <numeric>
#include <tuple>

namespace arnlu::align {
namespace {

constexpr int kAnchorLetters = 5;
constexpr int kArticleWeight = 20;         // a word as slight as "the" is no evidence of a mention
constexpr float kScoreByPosition = 0.75f;  // the default minimum, so that any stricter setting drops these
constexpr int kMostSpokenPerDigit = 12;    // letters
constexpr int kContextWords = 8;           // at most, on each side of an entity
constexpr int kPassageWords = 48;          // a longer passage is broken between entities, which keeps the work linear
constexpr int kReadableWords = 5000;       // beyond this a passage is not even read aloud

int weight_of(std::span<const Sound> sounds) {
  return std::accumulate(sounds.begin(), sounds.end(), 0,
                         [](int sum, const Sound& sound) { return sum + sound.weight; });
}

bool has(std::span<const Sound> sounds, Part part) {
  return std::any_of(sounds.begin(), sounds.end(), [&](const Sound& sound) { return sound.part == part; });
}

// The characters that some sounds came from, less a joiner at either edge.
Range characters_of(std::span<const Sound> sounds) {
  if (sounds.size() > 1 && sounds.front().part == Part::kJoiner) sounds = sounds.subspan(1);
  if (sounds.size() > 1 && sounds.back().part == Part::kJoiner) sounds = sounds.first(sounds.size() - 1);
  return {sounds.front().source.begin, sounds.back().source.end};
}

// The key of the two letters that follow a word's digits, or 0.
Key attached_unit(const Words& words, int word) {
  const Text& text = words.text();
  const Range range = words[word];
  if (range.size() < 3 || !is_digit(text[range.end - 3]) || is_digit(text[range.end - 1])) return 0;
  std::string unit;
  text.fold({range.end - 2, range.end}, [&](char32_t code, int) { append_utf8(unit, code == U'μ' ? U'u' : code); });
  return key_of(unit);
}

bool is_quantity(Part part) { return part == Part::kNumber || part == Part::kMonth; }
bool is_in_quantity(Part part) { return is_quantity(part) || part == Part::kLink; }

}  // namespace

// A short word can match by chance, so it anchors only beside another match.
bool SpokenRule::is_anchor(int word) const {
  const Pairing& pairing = *pairing_;
  if (!pairing.is_matched(word)) return false;
  return pairing.gold[word].size() >= kAnchorLetters || (word > 0 && pairing.reappears({word - 1, word + 1})) ||
         (word + 1 < pairing.gold.size() && pairing.reappears({word, word + 2}));
}

Range SpokenRule::widen(Range words) const {
  Range wide = words;
  while (wide.begin > 0 && words.begin - wide.begin < kContextWords && !is_anchor(wide.begin - 1)) --wide.begin;
  while (wide.end < pairing_->gold.size() && wide.end - words.end < kContextWords && !is_anchor(wide.end)) ++wide.end;
  return wide;
}

void SpokenRule::transfer(const Pairing& pairing, std::span<const Entity> entities, std::span<const Range> words,
                          std::span<Transfer> out) {
  pairing_ = &pairing;
  entities_ = entities;
  out_ = out;
  members_.clear();
  bool all_reappear = true;
  for (std::size_t i = 0; i < entities.size(); ++i) {
    if (words[i].empty()) continue;
    const bool reappears = pairing.reappears(words[i]);
    if (reappears) out[i] = {Fate::kKept, pairing.carry_over(entities[i].characters, words[i]), 1};
    members_.push_back({static_cast<int>(i), words[i], reappears ? words[i] : widen(words[i]), reappears});
    all_reappear &= reappears;
  }
  if (all_reappear) return;

  // Entities whose contexts meet share a passage, so that no two passages claim the same ASR word.
  std::sort(members_.begin(), members_.end(), [](const Member& a, const Member& b) {
    return std::tie(a.words.begin, a.entity) < std::tie(b.words.begin, b.entity);
  });
  Range done_with{0, 0};  // gold and ASR words that earlier passages had
  for (auto first = members_.begin(); first != members_.end();) {
    Range gold{std::max(first->context.begin, done_with.begin), first->context.end};
    int entities_end = first->words.end;
    bool is_hard = !first->reappears;
    auto last = first + 1;
    for (; last != members_.end(); ++last) {
      const bool overlaps = last->words.begin < entities_end;
      const bool meets = last->context.begin < gold.end + (is_hard && !last->reappears);
      if (!overlaps && (!meets || last->words.begin - gold.begin > kPassageWords)) break;
      gold = {std::max(std::min(gold.begin, last->context.begin), done_with.begin),
              std::max(gold.end, last->context.end)};
      entities_end = std::max(entities_end, last->words.end);
      is_hard |= !last->reappears;
    }
    if (last != members_.end()) gold.end = std::min(gold.end, last->words.begin);
    const Range asr{std::max(pairing.asr_index_after(gold.begin), done_with.end),
                    is_hard ? pairing.asr_index(gold.end) : pairing.asr_index_after(gold.end)};
    if (is_hard) solve({gold, asr, {first, last}});
    done_with = {gold.end, asr.end};
    first = last;
  }
}

void SpokenRule::solve(const Passage& passage) {
  if (!read_aloud(passage)) {
    for (const Member& member : passage.members) {
      if (!member.reappears) out_[member.entity] = by_position(member, passage.asr);
    }
    return;
  }
  make_cuts(passage);
  finder_.locate(gold_.sounds(), asr_.sounds(), cuts_);
  for (const Boundary& boundary : boundaries_) {
    const Range cuts = cuts_of_member_[boundary.member];
    if (cuts_[cuts.begin].skipped.end < cuts_[cuts.end].skipped.begin) {
      take_whole_numbers(cuts_[boundary.is_start ? cuts.begin : cuts.end], !boundary.is_start, boundary.is_start);
    }
  }
  for (std::size_t i = 0; i < passage.members.size(); ++i) {
    const Member& member = passage.members[i];
    const Transfer found = judge(member, cuts_[cuts_of_member_[i].begin], cuts_[cuts_of_member_[i].end]);
    // Carrying over also keeps punctuation at the edges, so it stands wherever the sounds agree with it.
    Transfer& carried = out_[member.entity];
    const bool agrees = member.reappears && found.fate == Fate::kKept && found.score == 1 &&
                        found.characters.begin >= carried.characters.begin &&
                        found.characters.end <= carried.characters.end;
    if (!agrees) carried = found;
  }
}

// False if the passage is too large to align by sound.
bool SpokenRule::read_aloud(const Passage& passage) {
  if (std::max(passage.gold.size(), passage.asr.size()) > kReadableWords) return false;
  const Words &gold = pairing_->gold, &asr = pairing_->asr;
  // "Er" is no filler where an entity starts or ends with it, and nor is the "mm" of "12mm".
  voiced_.clear();
  for (const Member& member : passage.members) {
    voiced_.insert(voiced_.end(), {gold.key(member.words.begin), gold.key(member.words.end - 1)});
    if (const Key unit = attached_unit(gold, member.words.end - 1)) voiced_.push_back(unit);
  }
  const auto keys_of = [](const Words& words, Range range) {
    return words.keys().subspan(range.begin, std::max(range.size(), 0));
  };
  choose_reading(language_, gold, passage.gold, asr, passage.asr, reading_);
  gold_.set_language(reading_.language, reading_.gold);
  asr_.set_language(reading_.language, reading_.asr);
  const english::TermBag asr_terms = asr_.usual_terms(asr, passage.asr);
  gold_.read(gold, passage.gold, asr_terms, voiced_, keys_of(asr, passage.asr));
  asr_.read(asr, passage.asr, gold_.terms(), voiced_, keys_of(gold, passage.gold));
  return BoundaryFinder::is_affordable(gold_.sounds().size(), 2 * passage.members.size(), asr_.sounds().size());
}

void SpokenRule::make_cuts(const Passage& passage) {
  boundaries_.clear();
  for (int i = 0; i < static_cast<int>(passage.members.size()); ++i) {
    const Range characters = entities_[passage.members[i].entity].characters;
    boundaries_.insert(boundaries_.end(), {{characters.begin, true, i}, {characters.end, false, i}});
  }
  std::sort(boundaries_.begin(), boundaries_.end(), [](const Boundary& a, const Boundary& b) {
    return std::tie(a.character, a.is_start, a.member) < std::tie(b.character, b.is_start, b.member);
  });
  const auto sounds = gold_.sounds();
  const int size = static_cast<int>(sounds.size());
  cuts_.clear();
  cuts_of_member_.resize(passage.members.size());
  int before = 0;
  for (const auto [character, is_start, member] : boundaries_) {
    // A boundary inside a numeral takes in all of it, unless an earlier entity has.
    while (before < size &&
           (is_start ? sounds[before].source.end <= character : sounds[before].source.begin < character)) {
      ++before;
    }
    if (cuts_.empty() || cuts_.back().gold != before) {
      Edge edge = before < size ? std::min(sounds[before].edge, Edge::kLetter) : Edge::kWord;
      // Some corpora set clitics apart: "apple 's".
      if (edge == Edge::kWord && before < size && pairing_->gold.text().peek(sounds[before].source.begin - 1) == '\'')
        edge = Edge::kClitic;
      cuts_.push_back({before, edge});
    }
    (is_start ? cuts_of_member_[member].begin : cuts_of_member_[member].end) = static_cast<int>(cuts_.size()) - 1;
  }
}

// A span that stops short of the end of a number changes its value. So number words that no gold word accounts for
// join the number beside them, as do those beyond an "and", "of" or "point": "the fifth of May" for "May 5".
void SpokenRule::take_whole_numbers(Cut& cut, bool ends, bool starts) const {
  const auto gold = gold_.sounds(), asr = asr_.sounds();
  if (cut.skipped.empty()) return;
  const auto is_word_edge = [&](int at) { return at == static_cast<int>(asr.size()) || asr[at].edge == Edge::kWord; };
  if (ends && is_quantity(gold[cut.gold - 1].part) && is_quantity(asr[cut.skipped.begin - 1].part)) {
    for (int at = cut.skipped.begin; at < cut.skipped.end && is_in_quantity(asr[at].part); ++at) {
      if (is_quantity(asr[at].part) && is_word_edge(at + 1)) cut.skipped.begin = at + 1;
    }
  }
  if (starts && is_quantity(gold[cut.gold].part) && is_quantity(asr[cut.skipped.end].part)) {
    for (int at = cut.skipped.end - 1; at >= cut.skipped.begin && is_in_quantity(asr[at].part); --at) {
      if (is_quantity(asr[at].part) && is_word_edge(at)) cut.skipped.end = at;
    }
  }
}

Transfer SpokenRule::judge(const Member& member, Cut start, Cut end) const {
  if (start.gold == end.gold) return {Fate::kDeleted, {}, 0};
  const auto said = gold_.sounds().subspan(start.gold, end.gold - start.gold);
  const auto is_right = [&](int word) {
    return word < 0 || word >= pairing_->gold.size() || pairing_->is_matched(word);
  };
  const bool right_before = is_right(member.words.begin - 1), right_after = is_right(member.words.end);
  // Digits cannot be compared with the words of a language that is not known, so only their position can speak for
  // them: they were heard as whatever lies between them and a neighbour that was heard right.
  const bool is_unread =
      has(said, Part::kUnreadDigits) !=
      has(asr_.sounds().subspan(start.skipped.begin, end.skipped.end - start.skipped.begin), Part::kUnreadDigits);
  if (is_unread && right_before && said.front().part == Part::kUnreadDigits) start.skipped.end = start.skipped.begin;
  if (is_unread && right_after && said.back().part == Part::kUnreadDigits) end.skipped.begin = end.skipped.end;
  if (start.skipped.end >= end.skipped.begin) return {Fate::kDeleted, {}, 0};

  const auto heard = asr_.sounds().subspan(start.skipped.end, end.skipped.begin - start.skipped.end);
  const int cost = end.cost_before - start.cost_after, said_weight = weight_of(said), heard_weight = weight_of(heard);
  // The share of both sides' sounds that pair up.
  float score = 1 - static_cast<float>(cost) / std::max({said_weight + heard_weight, cost, 1});
  // A side is sure if the neighbouring word was heard right, and nothing comes between it and the span.
  const int sure_sides = (right_before && start.skipped.empty()) + (right_after && end.skipped.empty());
  // Each further piece of evidence takes away a share of the remaining doubt.
  const auto trust = [&](float share) { score += (1 - score) * share; };
  trust(0.05f * sure_sides);
  if (has(said, Part::kNumber) && has(heard, Part::kNumber)) trust(0.25f + 0.125f * sure_sides);  // if a misheard one
  if (pairing_->matches(member.words) && cost <= said_weight - heard_weight && heard_weight > kArticleWeight) {
    trust(0.35f);  // part of the mention was lost, and the rest is exact
  }
  if (is_unread && sure_sides == 2 && heard_weight <= kMostSpokenPerDigit * said_weight)
    score = std::max(score, kScoreByPosition);
  // A "%" is not the percentage whose digits went to a neighbour.
  if (has(said, Part::kNumber) && !has(heard, Part::kNumber) && heard.front().part == Part::kSign) score = 0;
  return {Fate::kKept, characters_of(heard), score};
}

// For an entity of hundreds of words: the words across from it, scored by the share that match.
Transfer SpokenRule::by_position(const Member& member, Range room) const {
  Range heard = pairing_->across(member.words);
  heard = {std::max(heard.begin, room.begin), std::min(heard.end, room.end)};
  if (heard.empty()) return {Fate::kDeleted, {}, 0};
  Range span = pairing_->asr.characters(heard);
  // Where the word at an edge reappears, the edge may lie inside it, and a neighbour may have the rest.
  const Range characters = entities_[member.entity].characters;
  const int first = member.words.begin, last = member.words.end - 1;
  if (pairing_->is_matched(first)) span.begin = pairing_->carry_over(characters, {first, first + 1}).begin;
  if (pairing_->is_matched(last)) span.end = pairing_->carry_over(characters, {last, last + 1}).end;
  return {Fate::kKept, span, 2.0f * pairing_->matches(member.words) / (member.words.size() + heard.size())};
}

}  // namespace arnlu::align
