#include "align/word_aligner.h"

namespace arnlu::align {
namespace {

constexpr int kBridge = 3;           // matching words that a phrase may hold, as "$5 million" holds "million"
constexpr int kLongestPassage = 96;  // edits. It bounds the quadratic work on unrelated texts

// A quick test that spares most errors from being read aloud.
bool may_hold_value(const Words& words, Range range) {
  for (int word = range.begin; word < range.end; ++word) {
    if (word > range.begin && words[word].size() == 1 && words[word - 1].size() == 1) {
      if (kind_of(words.text()[words[word].begin]) == Kind::kLetter) return true;  // "p m"
    }
    if (const english::Lexeme* lexeme = english::look_up(words.key(word))) {
      if (lexeme->role == english::Role::kLetterName) return true;
      if (lexeme->role <= english::Role::kOrdinal && lexeme->term <= english::kTrillion) return true;
      if (lexeme->role == english::Role::kTerm && lexeme->term == english::kDot) return true;
      continue;
    }
    const Text& text = words.text();
    for (int index = words[word].begin; index < words[word].end; ++index) {
      const Kind kind = kind_of(text[index]);
      if (kind != Kind::kLetter && kind != Kind::kUnspaced && text[index] != '\'') return true;
    }
    if (text.peek(words[word].end) == '-' || text.peek(words[word].end) == '/') return true;
  }
  return false;
}

}  // namespace

EditCounts WordAligner::align(const Text& reference_text, const Text& hypothesis_text, std::string& path) {
  const bool is_spoken = comparison_ == Comparison::kSpoken;
  const Splitting splitting = is_spoken ? Splitting::kNormalised : static_cast<Splitting>(comparison_);
  reference.split(reference_text, splitting);
  hypothesis.split(hypothesis_text, splitting);
  const std::size_t start = path.size();
  const int cost = aligner_.align(reference.keys(), hypothesis.keys(), path);
  if (is_spoken && cost > 0 && forgive_phrases(path, start, kBridge)) {
    // Other numbers in a passage can suggest the wrong reading, so what is left is tried by itself.
    forgive_phrases(path, start, 0);
    const auto count = [&](char edit) { return static_cast<int>(std::count(path.begin() + start, path.end(), edit)); };
    const int substituted = count(kSubstitute), deleted = count(kDelete);
    return {reference.size() - substituted - deleted, substituted, deleted, count(kInsert)};
  }
  // The cost, the path's length and the two sizes determine all four counts.
  const int length = static_cast<int>(path.size() - start);
  const int inserted = length - reference.size(), deleted = length - hypothesis.size();
  return {length - cost, cost - inserted - deleted, deleted, inserted};
}

// Rewrites the path from `start` on, a passage of errors at a time. A passage reaches over up to `bridge` matches, and
// with any bridge it has a match on each side too. Returns whether any passage may hold a value.
bool WordAligner::forgive_phrases(std::string& path, std::size_t start, int bridge) {
  old_path_.assign(path, start);
  path.resize(start);
  const int size = static_cast<int>(old_path_.size());
  const auto is_error_at = [&](int index) { return index < size && is_error(old_path_[index]); };
  bool has_values = false;
  Range said{0, 0}, heard{0, 0};
  for (int begin = 0, end; begin < size; begin = end) {
    end = begin + 1;
    const bool is_passage = is_error_at(begin) || (bridge > 0 && is_error_at(begin + 1));
    for (int next = end; is_passage && next <= end + bridge && next - begin < kLongestPassage; ++next) {
      if (is_error_at(next)) end = next + 1;
    }
    if (is_passage && bridge > 0 && end < size) ++end;

    const std::string_view edits = std::string_view(old_path_).substr(begin, end - begin);
    said.begin = said.end;
    heard.begin = heard.end;
    int cost = 0;
    for (const char edit : edits) {
      said.end += takes_reference(edit);
      heard.end += takes_hypothesis(edit);
      cost += is_error(edit);
    }
    const bool is_worth_reading = is_passage && !said.empty() && !heard.empty() &&
                                  (may_hold_value(reference, said) || may_hold_value(hypothesis, heard));
    has_values |= is_worth_reading;
    if (!is_worth_reading || !realign(said, heard, cost, path)) path += edits;
  }
  return has_values;
}

void WordAligner::Reading::read(const Words& written, Range range, const english::TermBag& other,
                                std::span<const Key> other_words) {
  letters.clear();
  numerals.clear();
  words.assign(range.size() + 1, {});
  for (const SaidWord& said : speech.read_exactly(written, range, other, other_words)) {
    letters += said.spelling;
    numerals.resize(letters.size(), said.numeral);
    const int last = said.last_word - range.begin;
    words[last].is_literal &= said.is_literal;
    words[last + 1].begin = static_cast<int>(letters.size());
    for (int word = said.first_word - range.begin; word < last; ++word) words[word].can_end_phrase = false;
  }
  for (int word = 1; word <= range.size(); ++word)
    words[word].begin = std::max(words[word].begin, words[word - 1].begin);
}

// The fewest words from these two on that are said alike, or a cell that takes none. Words that are all said as they
// are written make no phrase unless one side spells them: "p m" is "pm", but "face book" is not "facebook".
WordAligner::Cell WordAligner::shortest_phrase(int reference_word, int hypothesis_word) const {
  const int said_words = static_cast<int>(said_.words.size()) - 1,
            heard_words = static_cast<int>(heard_.words.size()) - 1;
  int said = reference_word, heard = hypothesis_word;  // the last words of the phrase so far
  int said_letter = said_.words[said].begin, heard_letter = heard_.words[heard].begin;
  bool is_literal = true;
  while (said < said_words && heard < heard_words) {
    is_literal &= said_.words[said].is_literal && heard_.words[heard].is_literal;
    const int said_end = said_.words[said + 1].begin, heard_end = heard_.words[heard + 1].begin;
    for (; said_letter < said_end && heard_letter < heard_end; ++said_letter, ++heard_letter) {
      if (said_.letters[said_letter] != heard_.letters[heard_letter]) return {};
      const Key said_numeral = said_.numerals[said_letter], heard_numeral = heard_.numerals[heard_letter];
      if (said_numeral && heard_numeral && said_numeral != heard_numeral) return {};
    }
    const bool ends_said = said_letter == said_end, ends_heard = heard_letter == heard_end;
    if (ends_said && ends_heard && said_.words[said].can_end_phrase && heard_.words[heard].can_end_phrase) {
      const Cell phrase{0, kPhrase, said + 1 - reference_word, heard + 1 - hypothesis_word};
      const int letters = said_end - said_.words[reference_word].begin;
      const bool is_spelt = letters > 1 && std::max(phrase.reference_words, phrase.hypothesis_words) == letters;
      return is_literal && !is_spelt ? Cell{} : phrase;
    }
    said += ends_said;
    heard += ends_heard;
  }
  return {};
}

// Edit distance in which a phrase costs nothing. Appends its path only if that is cheaper than `cost`.
bool WordAligner::realign(Range reference_words, Range hypothesis_words, int cost, std::string& path) {
  const auto said_keys = reference.keys().subspan(reference_words.begin, reference_words.size());
  const auto heard_keys = hypothesis.keys().subspan(hypothesis_words.begin, hypothesis_words.size());
  choose_reading(language_, reference, reference_words, hypothesis, hypothesis_words, reading_);
  said_.speech.set_language(reading_.language, reading_.gold);
  heard_.speech.set_language(reading_.language, reading_.asr);
  said_.read(reference, reference_words, heard_.speech.usual_terms(hypothesis, hypothesis_words), heard_keys);
  heard_.read(hypothesis, hypothesis_words, said_.speech.terms(), said_keys);

  const int rows = reference_words.size(), columns = hypothesis_words.size();
  cells_.resize((rows + 1) * (columns + 1));
  const auto cell = [&](int row, int column) -> Cell& { return cells_[row * (columns + 1) + column]; };
  for (int row = rows; row >= 0; --row) {
    for (int column = columns; column >= 0; --column) {
      Cell best{row == rows && column == columns ? 0 : rows + columns + 1, kMatch, 0, 0};
      const auto consider = [&](Cell step) {
        step.cost += cell(row + step.reference_words, column + step.hypothesis_words).cost;
        if (step.cost < best.cost) best = step;
      };
      if (row < rows && column < columns) {
        consider(said_keys[row] == heard_keys[column] ? Cell{0, kMatch, 1, 1} : Cell{1, kSubstitute, 1, 1});
        if (const Cell phrase = shortest_phrase(row, column); phrase.reference_words) consider(phrase);
      }
      if (row < rows) consider({1, kDelete, 1, 0});
      if (column < columns) consider({1, kInsert, 0, 1});
      cell(row, column) = best;
    }
  }
  if (cell(0, 0).cost >= cost) return false;

  for (int row = 0, column = 0; row < rows || column < columns;) {
    const Cell step = cell(row, column);
    path += step.edit;
    if (step.edit == kPhrase) {
      path.append(step.hypothesis_words - 1, kRestOfHypothesis);
      path.append(step.reference_words - 1, kRestOfReference);
    }
    row += step.reference_words;
    column += step.hypothesis_words;
  }
  return true;
}

}  // namespace arnlu::align
