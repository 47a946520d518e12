#include "align/speech.h"

#include <utility>

namespace arnlu::align {
namespace {

using english::Lexeme;
using english::Role;
using english::Term;

// A longer word is no speech. Its middle stands as one letter, so that the cost of comparing it is bounded.
constexpr int kLongestWord = 64;

bool is_capital(char32_t code) { return code >= 'A' && code <= 'Z'; }

std::vector<Sound> sounds_of(std::string_view word, Part part) {
  std::vector<Sound> sounds;
  for (const char letter : word) sounds.push_back({static_cast<char32_t>(letter), {}, kUnknown, 0, Edge::kNone, part});
  sound_out(sounds, true);
  return sounds;
}

const std::vector<Sound>& sounds_of(english::Spoken word) {
  static const auto known = [] {
    std::array<std::vector<Sound>, 2 * english::kTerms> all;
    for (int i = 0; i < 2 * english::kTerms; ++i) {
      all[i] = sounds_of(english::spell(Term(i / 2), i % 2), english::part_of(Term(i / 2)));
    }
    return all;
  }();
  return known[2 * word.term + word.ordinal];
}

// The scale that a letter after a numeral stands for, as in "$5M", or zero.
Term scale_of_suffix(std::span<const Sound> rest) {
  const char32_t first = rest.empty() ? 0 : rest[0].letter, second = rest.size() == 2 ? rest[1].letter : 0;
  if (rest.size() > 2) return english::kZero;
  if (first == 'k' && !second) return english::kThousand;
  if (first == 'm' && (!second || second == 'm' || second == 'n')) return english::kMillion;
  return first == 'b' && (!second || second == 'n') ? english::kBillion : english::kZero;
}

}  // namespace

english::TermBag Speech::usual_terms(const Words& words, Range range) {
  words_ = &words, english_ = true, other_ = terms_ = {};
  for (int word = range.begin; word < range.end; ++word) {
    if (const Lexeme* lexeme = english::look_up(words.key(word))) {
      if (lexeme->role == Role::kZeroInNumber) terms_.add(english::kZero);
      if (lexeme->role == Role::kRepeater) terms_.twice |= 0x3ff;
      if (lexeme->role <= Role::kOrdinal) terms_.add(lexeme->term, lexeme->role == Role::kOrdinal);
      continue;
    }
    const Range characters = words[word];
    bool is_plain = true;
    for (int at = characters.begin; at < characters.end && is_plain; ++at)
      is_plain = (words.text()[at] | 0x20u) - 'a' < 26;
    if (!is_plain) {
      sounds_.clear();
      read_letters(word);
    }
  }
  if (terms_.has(english::kArticle)) terms_.add(english::kOne);
  return terms_;
}

void Speech::read(const Words& words, Range range, bool english, const english::TermBag& other,
                  std::span<const Key> voiced) {
  words_ = &words, english_ = english, other_ = other, terms_ = {};
  sounds_.clear();
  owed_currency_ = 0, repeats_ = 1;
  for (int word = range.begin; word < range.end; ++word) {
    const Key key = words.key(word);
    const Lexeme* lexeme = english ? english::look_up(key) : nullptr;
    const char32_t before = words.text().peek(words[word].begin - 1), after = words.text().peek(words[word].end);
    const bool is_mute = (before == '<' && after == '>') || (lexeme && lexeme->role == Role::kFiller) ||
                         (lexeme && lexeme->role == Role::kNoise && (before == '[' || before == '('));
    if (is_mute && std::find(voiced.begin(), voiced.end(), key) == voiced.end()) continue;
    if (!lexeme || lexeme->role != Role::kTerm || !english::is_scale(lexeme->term)) pay_currency();
    if (lexeme && lexeme->role == Role::kTerm && lexeme->term == english::kCurrency) terms_.add(english::kCurrency);
    if (before == '.' && other.has(english::kDot) && word > range.begin &&
        words[word - 1].end + 1 == words[word].begin) {
      next_edge_ = Edge::kWord;
      say({english::kDot}, {words[word].begin - 1, words[word].begin});  // as in "example.com"
    }
    next_edge_ = Edge::kWord;
    if (!lexeme || !read_known_word(word, *lexeme)) read_letters(word);
  }
  pay_currency();
}

// The word's entry, if it is a number word or a scale.
const Lexeme* Speech::term_at(int word) const {
  const Lexeme* lexeme = word >= 0 && word < words_->size() ? english::look_up(words_->key(word)) : nullptr;
  return lexeme && lexeme->role == Role::kTerm ? lexeme : nullptr;
}

// False if the word is to be read by its letters.
bool Speech::read_known_word(int word, const Lexeme& lexeme) {
  const Range source = (*words_)[word];
  const auto is_numeric = [&](int neighbour) {
    const Lexeme* other = term_at(neighbour);
    return other && (other->term <= english::kTrillion || other->term == english::kPoint);
  };
  const Lexeme* next = nullptr;
  switch (lexeme.role) {
    case Role::kTerm:
    case Role::kOrdinal: {
      english::Spoken spoken{lexeme.term, lexeme.role == Role::kOrdinal};
      if (spoken.term == english::kArticle && (next = term_at(word + 1)) &&
          (english::is_scale(next->term) || next->term == english::kCurrency)) {
        spoken.term = english::kOne;  // "a hundred"
      } else if (source.size() != static_cast<int>(english::spell(spoken.term, spoken.ordinal).size()) ||
                 spoken.term >= english::kCents) {
        // A variant such as "sixties" or "euros", which keeps its own sound.
        const std::size_t start = sounds_.size();
        read_letters(word);
        for (std::size_t i = start; i < sounds_.size(); ++i) sounds_[i].part = english::part_of(spoken.term);
        terms_.add(spoken.term);
        return true;
      }
      for (int times = std::exchange(repeats_, 1); times > 0; --times) say(spoken, source);
      return true;
    }
    case Role::kZeroInNumber:
      if (repeats_ == 1 && !is_numeric(word + 1) && !(is_numeric(word - 1) && !term_at(word + 1))) return false;
      for (int times = std::exchange(repeats_, 1); times > 0; --times) say({english::kZero}, source);
      return true;
    case Role::kRepeater:
      next = word + 1 < words_->size() ? english::look_up(words_->key(word + 1)) : nullptr;
      if (!next || next->term > 9 || (next->role != Role::kTerm && next->role != Role::kZeroInNumber)) return false;
      say({next->term}, source);
      repeats_ = lexeme.term - 1;
      return true;
    case Role::kRoman:
      if (!other_.has(lexeme.term)) return false;
      say({lexeme.term, static_cast<bool>(other_.ordinals >> lexeme.term & 1)}, source);
      return true;
    case Role::kAbbreviation:
      if (is_capital(words_->text()[source.end - 1])) return false;  // "MS" is spelled out
      say(lexeme.spoken, source, Part::kOther);
      return true;
    default: return false;
  }
}

void Speech::load_letters(int word) {
  const Range range = (*words_)[word];
  const Text& text = words_->text();
  letters_.clear();
  const auto add = [&](char32_t code, int at) { letters_.push_back({code, {at, at + 1}}); };
  if (range.size() <= kLongestWord) {
    text.fold(range, add);
  } else {
    const Range middle{range.begin + kLongestWord / 2, range.end - kLongestWord / 2 + 1};
    text.fold({range.begin, middle.begin}, add);
    letters_.push_back({static_cast<char32_t>(0xF0000 + words_->key(word) % 0xFFFE), middle});
    text.fold({middle.end, range.end}, add);
  }
  if (text.ascii || letters_.empty()) return;
  // An accent that folds to nothing stays with its letter, and a letter that folds to several is not cut.
  for (std::size_t i = letters_.size(); i-- > 0;) {
    const bool shares = i + 1 < letters_.size() && letters_[i + 1].source.begin == letters_[i].source.begin;
    const int next = i + 1 < letters_.size() ? letters_[i + 1].source.begin : range.end;
    letters_[i].source.end = shares ? letters_[i + 1].source.end : next;
    if (shares) letters_[i + 1].edge = Edge::kNone;
    if (kind_of(letters_[i].letter) == Kind::kMark) letters_[i].edge = Edge::kNone;
  }
}

// A word is runs of letters, numerals and signs: "Q3", "$5.2M", "AT&T's".
void Speech::read_letters(int word) {
  load_letters(word);
  const int size = static_cast<int>(letters_.size());
  char32_t currency = 0;
  for (int at = 0; at < size;) {
    const Sound& first = letters_[at];
    const Kind kind = kind_of(first.letter);
    if (at > 0 && first.edge == Edge::kNone) next_edge_ = Edge::kNone;
    if (kind == Kind::kDigit) {
      at = english_ ? read_numeral(at, std::exchange(currency, 0)) : read_run(at, Part::kUnreadDigits);
    } else if (kind == Kind::kPunctuation || kind == Kind::kSpace) {
      if (next_edge_ != Edge::kWord) next_edge_ = first.letter == '\'' ? Edge::kClitic : Edge::kNone;
      append({{{first.letter, first.source, kSilent, 0}}});
      next_edge_ = first.letter == '\'' ? Edge::kLetter : Edge::kNone;
      ++at;
      continue;
    } else if (kind == Kind::kSign && english_) {
      if (english::is_currency(first.letter)) terms_.add(english::kCurrency);
      if (english::is_currency(first.letter) && at + 1 < size && is_digit(letters_[at + 1].letter)) {
        currency = first.letter;
        append({{{first.letter, first.source, kSilent, 0, Edge::kNone, Part::kNumber}}});
      } else if (const auto name = english::spell_sign(first.letter); !name.empty()) {
        say(name, first.source, Part::kSign);
      } else {
        append({&first, 1});
      }
      ++at;
    } else {
      at = read_run(at, Part::kOther);
    }
    next_edge_ = Edge::kSeam;
  }
}

// Letters up to the next digit, sign or apostrophe; or digits that are not read as a number.
int Speech::read_run(int at, Part part) {
  const int size = static_cast<int>(letters_.size());
  const auto continues = [&](char32_t letter) {
    if (part == Part::kUnreadDigits) return is_digit(letter);
    const Kind kind = is_ascii_letter(letter) ? Kind::kLetter : kind_of(letter);
    return kind == Kind::kLetter || kind >= Kind::kUnspaced;
  };
  int end = at + 1;
  while (end < size && continues(letters_[end].letter)) ++end;
  const std::span<Sound> run(letters_.data() + at, end - at);
  sound_out(run, english_);
  for (Sound& sound : run) sound.part = part, sound.edge = part == Part::kOther ? sound.edge : Edge::kNone;

  // Initials are said by their names. The vowel of "tee" or "ef" weighs nothing, so it is there only if it helps.
  const Text& text = words_->text();
  const bool is_clitic = at > 0 && letters_[at - 1].letter == '\'';
  const auto in_capitals = [&](const Sound& sound) { return is_capital(text[sound.source.begin]); };
  if (!english_ || is_clitic || run.size() > 4 || !std::all_of(run.begin(), run.end(), in_capitals)) {
    append(run);
    return end;
  }
  for (const Sound& letter : run) {
    const bool vowel_first = std::u32string_view(U"flmnrsx").find(letter.letter) != std::u32string_view::npos;
    const Sound vowel{letter.letter == 'r' ? U'a' : U'e', letter.source, kE, 0};
    const bool is_consonant = letter.phone > kU;
    if (is_consonant && vowel_first) append({&vowel, 1});
    append({&letter, 1});
    if (is_consonant && !vowel_first) append({&vowel, 1});
    next_edge_ = Edge::kLetter;
  }
  return end;
}

int Speech::read_numeral(int at, char32_t currency) {
  const std::span<const Sound> letters(letters_.begin() + at, letters_.end());
  english::Numeral numeral = english::parse_numeral(letters);
  Range source{letters[0].source.begin, letters[numeral.length - 1].source.end};
  const auto divides_date = [&](int index) {
    return words_->text().peek(index) == '/' || words_->text().peek(index) == '-';
  };
  numeral.in_date = divides_date(source.begin - 1) || divides_date(source.end);
  numeral.is_money = currency;
  const Term scale = scale_of_suffix(letters.subspan(numeral.length));
  const bool is_scaled = scale && (currency || other_.has(scale));
  if (is_scaled) source.end = letters.back().source.end;

  for (const english::Spoken word : english::read_numeral(numeral, other_)) {
    if (word.term == english::kCurrency) {
      say(english::spell_sign(currency), source, Part::kLink);
    } else {
      say(word, source);
    }
    if (word.term == english::kCurrency || word.term == english::kCents) currency = 0;
  }
  if (is_scaled) say({scale}, source);
  if (currency) owed_currency_ = currency;
  return is_scaled ? static_cast<int>(letters_.size()) : at + numeral.length;
}

// The currency's name is said only if the other transcript has one: speakers often leave it out.
void Speech::pay_currency() {
  const char32_t currency = std::exchange(owed_currency_, 0);
  if (!currency || !other_.has(english::kCurrency) || sounds_.empty()) return;
  next_edge_ = Edge::kNone;
  say(english::spell_sign(currency), sounds_.back().source, Part::kOther);
}

void Speech::say(std::string_view word, Range source, Part part) {
  const std::size_t start = sounds_.size();
  for (const char letter : word)
    sounds_.push_back({static_cast<char32_t>(letter), source, kUnknown, 0, Edge::kNone, part});
  sound_out(std::span(sounds_).subspan(start), true);
  if (!word.empty()) sounds_[start].edge = std::exchange(next_edge_, Edge::kNone);
}

void Speech::say(english::Spoken word, Range source) {
  const std::size_t start = sounds_.size();
  append(sounds_of(word));
  for (std::size_t i = start; i < sounds_.size(); ++i) sounds_[i].source = source;
  terms_.add(word.term, word.ordinal);
}

void Speech::append(std::span<const Sound> sounds) {
  const std::size_t start = sounds_.size();
  sounds_.insert(sounds_.end(), sounds.begin(), sounds.end());
  sounds_[start].edge = std::exchange(next_edge_, Edge::kNone);
}

}  // namespace arnlu::align
