#include "align/pairing.h"

#include "align/landmarks.h"

namespace arnlu::align {

void Pairing::align(const Row& row) {
  gold.split(row.gold, Splitting::kNormalised);
  asr.split(row.asr, Splitting::kNormalised);
  path_.clear();
  align_between_landmarks(aligner, gold.keys(), asr.keys(), path_);
  if (static_cast<int>(links_.size()) <= gold.size()) links_.resize(gold.size() + 1);
  Link* link = links_.data();
  int heard = 0, matched = 0;
  for (const char edit : path_) {
    *link = {heard, matched, edit};
    link += edit != kInsert;
    heard += edit != kDelete;
    matched += edit == kMatch;
  }
  *link = {heard, matched, kDelete};
}

// The point in a matched word's ASR twin that has as many folded letters before it. The two spellings may differ
// in length, as "İ" and "i", or "é" in one code point and in two, do.
int Pairing::same_point(int word, int character) const {
  const Range spoken = gold[word], heard = asr[asr_index(word)];
  if (character <= spoken.begin) return heard.begin;
  if (character >= spoken.end) return heard.end;
  if (gold.text().ascii && asr.text().ascii) return heard.begin + character - spoken.begin;
  int letters = 0;
  gold.text().fold({spoken.begin, character}, [&](char32_t, int) { ++letters; });
  int point = heard.begin;
  for (; point < heard.end && (letters > 0 || kind_of(asr.text()[point]) == Kind::kMark); ++point) {
    fold(asr.text()[point], [&](char32_t) { --letters; });
  }
  return point;
}

Range Pairing::carry_over(Range characters, Range words) const {
  Range span{same_point(words.begin, characters.begin), same_point(words.end - 1, characters.end)};
  // Punctuation at the entity's edge, as in "U.S." or "C#", comes along where the recogniser wrote it too.
  const auto is_shared = [&](int in_gold, int in_asr) {
    const char32_t code = gold.text()[in_gold];
    return code == asr.text().peek(in_asr) && kind_of(code) == Kind::kPunctuation;
  };
  for (int at = gold[words.begin].begin; at > characters.begin && is_shared(at - 1, span.begin - 1); --at) --span.begin;
  for (int at = gold[words.end - 1].end; at < characters.end && is_shared(at, span.end); ++at) ++span.end;
  return span;
}

}  // namespace arnlu::align
