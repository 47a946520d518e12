#include "align/speech.h"

#include <bit>
#include <utility>

namespace arnlu::align {
namespace {

using english::Lexeme;
using english::MarkPosition;
using english::Role;
using english::Term;

// A longer word is no speech. Its middle stands as one letter, so that the cost of comparing it is bounded.
constexpr int kLongestWord = 64;

std::string_view first_name(std::string_view names) { return names.substr(0, names.find(',')); }

bool is_in_number(Term term) { return term <= english::kTrillion || term == english::kPoint; }

bool is_month(const Lexeme* lexeme) { return lexeme && english::part_of(lexeme->term) == Part::kMonth; }

// A word's term, if it is a number word or a scale.
const Lexeme* number_word(std::string_view spelling) {
  const Lexeme* lexeme = english::look_up(key_of(spelling));
  return lexeme && lexeme->role <= Role::kOrdinal && lexeme->term <= english::kTrillion ? lexeme : nullptr;
}

std::vector<Sound> sounds_of(std::string_view word, Part part) {
  std::vector<Sound> sounds;
  for (const char letter : word) sounds.push_back({static_cast<char32_t>(letter), {}, kUnknown, 0, Edge::kNone, part});
  sound_out(sounds, Language::kEnglish);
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

void Speech::set_language(Language language, std::span<const Respelling> respellings) {
  language_ = language;
  english_ = language == Language::kEnglish;
  respellings_ = respellings;
}

english::TermBag Speech::usual_terms(const Words& words, Range range) {
  if (!english_) return {};
  start(words, range, {}, {});
  for (int word = range.begin; word < range.end; ++word) {
    if (const Lexeme* lexeme = english::look_up(words.key(word))) {
      if (lexeme->role == Role::kZeroInNumber) terms_.add(english::kZero);
      if (lexeme->role == Role::kRepeater) terms_.twice |= 0x3ff;
      if (lexeme->role == Role::kLetterName) terms_.letter_names |= 1 << lexeme->term;
      if (lexeme->role <= Role::kOrdinal) terms_.add(lexeme->term, lexeme->role == Role::kOrdinal);
      continue;
    }
    const Range characters = words[word];
    bool is_plain = true;
    for (int at = characters.begin; at < characters.end && is_plain; ++at)
      is_plain = (words.text()[at] | 0x20u) - 'a' < 26;
    if (!is_plain) {
      sounds_.clear();
      read_letters(word_ = word);
    }
  }
  if (terms_.has(english::kArticle)) terms_.add(english::kOne);
  return terms_;
}

void Speech::start(const Words& words, Range range, const english::TermBag& other, std::span<const Key> other_words) {
  words_ = &words;
  range_ = range;
  is_exact_ = false;
  other_ = other;
  other_words_ = other_words;
  terms_ = {};
  sounds_.clear();
  owed_currency_ = 0;
  repeats_ = 1;
}

void Speech::read(const Words& words, Range range, const english::TermBag& other, std::span<const Key> voiced,
                  std::span<const Key> other_words) {
  start(words, range, other, other_words);
  for (int word = range.begin; word < range.end; ++word) {
    const Key key = words.key(word);
    const Lexeme* lexeme = english_ ? english::look_up(key) : nullptr;
    if (!is_mute(word, lexeme) || std::find(voiced.begin(), voiced.end(), key) != voiced.end()) read_word(word, lexeme);
  }
  pay_currency();
}

std::span<const SaidWord> Speech::read_exactly(const Words& words, Range range, const english::TermBag& other,
                                               std::span<const Key> other_words) {
  start(words, range, other, other_words);
  is_exact_ = true;
  said_.clear();
  for (int word = range.begin; word < range.end; ++word)
    read_word(word, english_ ? english::look_up(words.key(word)) : nullptr);
  pay_currency();
  if (english_) tidy_said_words();
  return said_;
}

bool Speech::is_mute(int word, const Lexeme* lexeme) const {
  const Range range = (*words_)[word];
  const char32_t before = words_->text().peek(range.begin - 1);
  if (before == '<' && words_->text().peek(range.end) == '>') return true;
  if (!lexeme) return false;
  if (lexeme->role == Role::kNoise) return before == '[' || before == '(';
  if (lexeme->role != Role::kFiller) return false;
  // The "mm" of "5 mm" is a unit where the other transcript has millimetres.
  return !ends_number(word - 1) || name_in_other(english::unit_names(words_->key(word))).empty();
}

void Speech::read_word(int word, const Lexeme* lexeme) {
  const bool is_term = lexeme && lexeme->role == Role::kTerm;
  if (!is_term || !english::is_scale(lexeme->term)) pay_currency();
  if (is_term && lexeme->term == english::kCurrency) terms_.add(english::kCurrency);
  word_ = word;
  if (english_ && word > range_.begin) read_mark_before(word);
  next_edge_ = Edge::kWord;
  if (!lexeme || !read_known_word(word, *lexeme)) read_letters(word);
}

// A mark that is in neither of the words beside it, as in "AB-12" or "5-10", is said only if the other names it.
void Speech::read_mark_before(int word) {
  const Text& text = words_->text();
  const Range gap{(*words_)[word - 1].end, (*words_)[word].begin};
  if (gap.size() != 1 || text[gap.begin] == ' ') return;
  const bool is_between_numbers = ends_number(word - 1) && starts_number(word);
  const bool has_digits = is_between_numbers && !term_at(word);  // "twenty-five" is no range
  const auto position = has_digits ? MarkPosition::kBetweenDigits : MarkPosition::kInside;
  next_edge_ = Edge::kWord;
  say(name_in_other(english::mark_names(fold_to_one(text[gap.begin]), position)), gap, Part::kOther);
}

// The first of some names, separated by commas, whose words the other transcript has. Empty if there is none.
std::string_view Speech::name_in_other(std::string_view names) const {
  const auto has_words = [&](std::string_view name) {
    auto after = other_words_.begin();
    for (std::size_t begin = 0, end; begin < name.size(); begin = end + 1) {
      end = std::min(name.find(' ', begin), name.size());
      after = std::find(after, other_words_.end(), key_of(name.substr(begin, end - begin)));
      if (after == other_words_.end()) return false;
    }
    return true;
  };
  std::string_view found;
  for (std::size_t begin = 0; begin < names.size() && !other_words_.empty();) {
    const std::string_view name = first_name(names.substr(begin));
    // "Forward slash" is preferred to the "slash" within it.
    if ((found.empty() || name.ends_with(found)) && has_words(name)) found = name;
    begin += name.size() + 1;
  }
  return found;
}

bool Speech::starts_number(int word) const {
  if (word >= words_->size()) return false;
  const char32_t first = words_->text()[(*words_)[word].begin];
  const Lexeme* lexeme = term_at(word);
  return lexeme ? is_in_number(lexeme->term) : is_digit(first) || is_currency(first);
}

bool Speech::ends_number(int word) const {
  if (word < 0) return false;
  const char32_t last = words_->text()[(*words_)[word].end - 1];
  const Lexeme* lexeme = term_at(word);
  return lexeme ? is_in_number(lexeme->term) : is_digit(last) || last == '%';
}

// The word's entry, if it is a term.
const Lexeme* Speech::term_at(int word) const {
  const Lexeme* lexeme = word >= 0 && word < words_->size() ? english::look_up(words_->key(word)) : nullptr;
  return lexeme && lexeme->role == Role::kTerm ? lexeme : nullptr;
}

// False if the word is to be read by its letters.
bool Speech::read_known_word(int word, const Lexeme& lexeme) {
  const Range source = (*words_)[word];
  const auto is_numeric = [&](int neighbour) {
    const Lexeme* other = term_at(neighbour);
    return other && is_in_number(other->term);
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
      const bool is_literal = repeats_ == 1 && spoken.term == lexeme.term;
      for (int times = std::exchange(repeats_, 1); times > 0; --times) say(spoken, source);
      if (is_exact_) said_.back().is_literal = is_literal;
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
      if (is_exact_ && !(ends_number(word - 1) && !name_in_other(lexeme.spoken).empty())) return false;
      say(lexeme.spoken, source, Part::kOther);
      return true;
    case Role::kLetterName:
      terms_.letter_names |= 1 << lexeme.term;
      // "Whisky" is said as "whiskey" is. The "ray" of "x-ray" is only half of a name.
      if (lexeme.term == 'x' - 'a' || !is_exact_) return false;
      say(english::letter_name(lexeme.term), source, Part::kOther);
      said_.back().is_literal = true;
      return true;
    default: return false;
  }
}

void Speech::load_letters(int word) {
  const Range range = (*words_)[word];
  const Text& text = words_->text();
  letters_.clear();
  const auto add = [&](char32_t code, int at) { letters_.push_back({code, {at, at + 1}}); };
  if (range.size() <= kLongestWord || is_exact_) {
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

// A word is runs of letters, numerals, signs and marks: "Q3", "-$5.2M", "AT&T's", "bo_nash@example.net".
void Speech::read_letters(int word) {
  load_letters(word);
  const int size = static_cast<int>(letters_.size());
  char32_t currency = 0;
  for (int index = 0; index < size;) {
    const Sound& first = letters_[index];
    const Kind kind = kind_of(first.letter);
    if (index > 0 && first.edge == Edge::kNone) next_edge_ = Edge::kNone;
    const bool is_leading_point = english_ && first.letter == '.' && index + 1 < size &&
                                  is_digit(letters_[index + 1].letter) &&
                                  (index == 0 || !is_alphanumeric(kind_of(letters_[index - 1].letter)));
    if (const int after = respellings_.empty() ? index : read_respelling(index); after > index) {
      index = after;
    } else if (kind == Kind::kDigit || is_leading_point) {
      index = english_ ? read_numeral(index, std::exchange(currency, 0)) : read_run(index, Part::kUnreadDigits);
    } else if (kind == Kind::kPunctuation || kind == Kind::kSpace) {
      read_mark(index++);
      continue;
    } else if (english_ && (kind == Kind::kSign || first.letter == U'°')) {
      currency = read_sign(index++);
    } else {
      index = read_run(index, Part::kOther);
    }
    next_edge_ = Edge::kSeam;
  }
}

// Returns the index of the first letter that the respelling leaves, which is `index` if none covers that letter.
int Speech::read_respelling(int index) {
  const int character = letters_[index].source.begin;
  const auto found = std::ranges::upper_bound(respellings_, character, {},
                                              [](const Respelling& respelling) { return respelling.characters.end; });
  if (found == respellings_.end() || found->characters.begin > character) return index;
  const Range source = found->characters;
  // One that reaches over several words, as "5 €" does, is said with the first.
  if (sounds_.empty() || sounds_.back().source.end < source.end) {
    std::vector<Sound> run, sounds;
    std::string spelling;
    for (const char32_t code : found->words + U' ') {
      if (kind_of(code) > Kind::kPunctuation) {
        fold(code, [&](char32_t letter) {
          append_utf8(spelling, letter);
          const Sound sound{letter, source, kUnknown, 0, Edge::kNone, Part::kNumber};
          if (!sound_out_character(sound, language_, sounds)) run.push_back(sound);
        });
      } else {
        sound_out(run, language_);
        sounds.insert(sounds.end(), run.begin(), run.end());
        run.clear();
      }
    }
    if (sounds.empty()) return index;
    append(sounds);
    note(spelling);
    if (is_exact_) said_.back().last_word = std::clamp(words_->touching(source).end - 1, word_, range_.end - 1);
  }
  while (index < std::ssize(letters_) && letters_[index].source.begin < source.end) ++index;
  return index;
}

void Speech::read_mark(int index) {
  const Sound& mark = letters_[index];
  if (mark.letter == '\'') {
    if (next_edge_ != Edge::kWord) next_edge_ = Edge::kClitic;
    append({{{mark.letter, mark.source, kSilent, 0}}});
    next_edge_ = Edge::kLetter;
    return;
  }
  const char32_t before = index > 0 ? letters_[index - 1].letter : U' ';
  const char32_t after = index + 1 < std::ssize(letters_) ? letters_[index + 1].letter : U' ';
  MarkPosition position = MarkPosition::kInside;
  if (after == ' ') {
    position = MarkPosition::kAfter;
  } else if (is_digit(before) && is_digit(after)) {
    position = MarkPosition::kBetweenDigits;
  } else if (!is_alphanumeric(kind_of(before)) &&
             (is_digit(after) || is_currency(after) || after == '.' || after == '-')) {
    position = MarkPosition::kBeforeNumber;
  } else if (index == 0) {
    position = MarkPosition::kBeforeLetters;
  }
  const bool is_sign = position == MarkPosition::kBeforeNumber;
  const std::string_view names = english_ ? english::mark_names(mark.letter, position) : "";
  std::string_view name = name_in_other(names);
  // Dates and fractions are said without their slashes. A recogniser may also drop the marks of an address.
  const bool is_date_or_fraction = mark.letter == '/' && position == MarkPosition::kBetweenDigits && is_exact_ &&
                                   (other_.ordinals || other_.has(english::kHalf) || other_.has(english::kQuarter));
  const bool is_needed = is_exact_ ? !is_date_or_fraction : is_sign && mark.letter == '-';
  if (name.empty() && is_needed) name = first_name(names);

  // No span may stop between a number and its sign, or inside a numeral.
  const bool is_fixed =
      position == MarkPosition::kAfter || (position == MarkPosition::kBetweenDigits && mark.letter != '/');
  if (is_fixed) next_edge_ = Edge::kNone;
  if (name.empty()) {
    Part part = index > 0 && position != MarkPosition::kAfter ? Part::kJoiner : Part::kOther;
    if (is_sign && !english_) part = Part::kUnreadDigits;
    append({{{mark.letter, mark.source, kSilent, 0, Edge::kNone, part}}});
    if (is_needed) note_literal({&mark, 1});
  } else {
    say(name, mark.source, is_sign ? Part::kLink : Part::kOther);
  }
  const bool holds_on = (is_sign && mark.letter == '-') || (index == 0 && name.empty());
  next_edge_ = is_fixed || holds_on ? Edge::kNone : Edge::kSeam;
}

// Returns the sign if it is a currency that is said after its amount.
char32_t Speech::read_sign(int index) {
  const Sound& sign = letters_[index];
  if (is_currency(sign.letter)) {
    terms_.add(english::kCurrency);
    const auto amount = std::find_if(letters_.begin() + index + 1, letters_.end(),
                                     [](const Sound& next) { return next.letter != '-' && next.letter != '.'; });
    if (amount != letters_.end() && is_digit(amount->letter)) {
      append({{{sign.letter, sign.source, kSilent, 0, Edge::kNone, Part::kNumber}}});
      return sign.letter;
    }
  }
  std::string_view name = name_in_other(english::mark_names(sign.letter, MarkPosition::kInside));
  if (name.empty()) name = english::spell_sign(sign.letter);
  if (name.empty()) {
    append({&sign, 1});
    note_literal({&sign, 1});
  } else {
    say(name, sign.source, Part::kSign);
  }
  return 0;
}

// Letters up to the next digit, sign or apostrophe; or digits that are not read as a number.
int Speech::read_run(int index, Part part) {
  const int size = static_cast<int>(letters_.size());
  const auto continues = [&](char32_t letter) {
    if (part == Part::kUnreadDigits) return is_digit(letter);
    const Kind kind = is_ascii_letter(letter) ? Kind::kLetter : kind_of(letter);
    return kind == Kind::kLetter || kind >= Kind::kUnspaced;
  };
  int end = index + 1;
  while (end < size && continues(letters_[end].letter)) ++end;
  const std::span<Sound> run(letters_.data() + index, end - index);
  const bool is_clitic = index > 0 && letters_[index - 1].letter == '\'';
  if (english_ && !is_clitic && (read_unit(index, end) || read_letter_names(run))) return end;

  if (const std::size_t start = sounds_.size();
      run[0].letter > 0x7f && !is_exact_ && run.size() == 1 && sound_out_character(run[0], language_, sounds_)) {
    sounds_[start].edge = std::exchange(next_edge_, Edge::kNone);
    return end;
  }
  sound_out(run, language_);
  for (Sound& sound : run) {
    sound.part = part;
    if (part != Part::kOther) sound.edge = Edge::kNone;
  }
  note_literal(run);
  const auto in_capitals = [&](const Sound& sound) { return is_capital(words_->text()[sound.source.begin]); };
  const bool is_initials =
      english_ && !is_clitic && run.size() <= 4 && std::all_of(run.begin(), run.end(), in_capitals);
  is_initials ? read_initials(run) : append(run);
  return end;
}

// The letters after a number, as in "12mm" or "5kg", are said in full if the other transcript has them so.
bool Speech::read_unit(int index, int end) {
  constexpr int kLongestUnit = 3;
  if (end - index > kLongestUnit || other_words_.empty()) return false;
  const bool is_attached = index > 0 && is_digit(letters_[index - 1].letter);
  if (!is_attached && (index > 0 || end - index != 2 || !ends_number(word_ - 1))) return false;
  std::string unit;
  for (int letter = index; letter < end; ++letter) append_utf8(unit, letters_[letter].letter);
  const Key key = key_of(unit);
  std::string_view name = name_in_other(english::unit_names(key));
  if (const Lexeme* lexeme = english::look_up(key); is_attached && lexeme && lexeme->role == Role::kAbbreviation) {
    // Where the other has the abbreviation as a word, read_known_word says it in full.
    name = !is_exact_ && !name_in_other(unit).empty() ? lexeme->spoken : name_in_other(lexeme->spoken);
  }
  say(name, {letters_[index].source.begin, letters_[end - 1].source.end}, Part::kOther);
  return !name.empty();
}

// "SW" is said "sierra whiskey" if the other transcript has both names, and this one has neither.
bool Speech::read_letter_names(std::span<const Sound> run) {
  if (!other_.letter_names) return false;
  // With nothing else spelt beside it, "India" is not the same value as "I".
  if (is_exact_ && std::has_single_bit(other_.letter_names) && run.size() == letters_.size()) return false;
  const auto keys = words_->keys().subspan(range_.begin, range_.size());
  const auto is_named = [&](const Sound& sound) {
    if (!is_ascii_letter(sound.letter) || !(other_.letter_names >> (sound.letter - 'a') & 1)) return false;
    return std::find(keys.begin(), keys.end(), key_of(english::letter_name(sound.letter - 'a'))) == keys.end();
  };
  if (!std::all_of(run.begin(), run.end(), is_named)) return false;
  for (const Sound& sound : run) {
    say(english::letter_name(sound.letter - 'a'), sound.source, Part::kOther);
    next_edge_ = Edge::kLetter;
  }
  return true;
}

// Initials are said by their names. The vowel of "tee" or "ef" weighs nothing, so it is there only if it helps.
void Speech::read_initials(std::span<const Sound> run) {
  for (const Sound& letter : run) {
    const bool vowel_first = std::u32string_view(U"flmnrsx").find(letter.letter) != std::u32string_view::npos;
    const Sound vowel{letter.letter == 'r' ? U'a' : U'e', letter.source, kE, 0};
    const bool is_consonant = letter.phone > kU;
    if (is_consonant && vowel_first) append({&vowel, 1});
    append({&letter, 1});
    if (is_consonant && !vowel_first) append({&vowel, 1});
    next_edge_ = Edge::kLetter;
  }
}

int Speech::read_numeral(int index, char32_t currency) {
  constexpr std::size_t kLongestNumeral = 64;  // more digits than this are read as several numerals
  std::span<const Sound> letters(letters_.begin() + index, letters_.end());
  if (letters.size() > kLongestNumeral) letters = letters.first(kLongestNumeral);
  // The points of "192.168.0.1" are not decimal points.
  const auto is_point = [](const Sound& sound) { return sound.letter == '.'; };
  if (const auto point = std::find_if(letters.begin() + 1, letters.end(), is_point); point != letters.end()) {
    const auto is_not_digit = [](const Sound& sound) { return !is_digit(sound.letter); };
    const auto next_mark = std::find_if(point + 1, letters.end(), is_not_digit);
    const bool is_dotted =
        (index > 0 && is_point(letters_[index - 1])) || (next_mark != letters.end() && is_point(*next_mark));
    if (is_dotted || (other_.has(english::kDot) && !other_.has(english::kPoint))) letters = {letters.begin(), point};
  }

  english::Numeral numeral = english::parse_numeral(letters);
  Range source{letters[0].source.begin, letters[numeral.length - 1].source.end};
  const Text& text = words_->text();
  const auto divides_date = [&](int mark, int beyond) {
    return (text.peek(mark) == '/' || text.peek(mark) == '-') && is_digit(text.peek(beyond));
  };
  numeral.in_date = divides_date(source.begin - 1, source.begin - 2) || divides_date(source.end, source.end + 1);
  numeral.is_denominator = text.peek(source.begin - 1) == '/' && text.peek(source.end) != '/';
  numeral.is_money = currency;
  const Term scale = scale_of_suffix(std::span(letters_).subspan(index + numeral.length));
  const bool is_scaled = scale && (currency || other_.has(scale));
  if (is_scaled) source.end = letters_.back().source.end;

  english::TermBag other = other_;
  if (is_exact_ && !numeral.in_date) {  // "May 5" is the fifth, and any other 5 is not
    const bool is_day = is_month(term_at(word_ - 1)) || is_month(term_at(word_ + 1));
    if (!is_day) other.ordinals = 0;
  }
  const std::size_t first_said = said_.size();
  for (const english::Spoken word : english::read_numeral(numeral, other)) {
    if (word.term == english::kCurrency) {
      say_currency(currency, source, Part::kLink);
    } else {
      say(word, source);
    }
    // As a value, €0.40 is not "forty cents", which $0.40 is.
    const bool names_currency = word.term == english::kCents && (!is_exact_ || currency == '$');
    if (word.term == english::kCurrency || names_currency) currency = 0;
  }
  if (is_exact_) {
    const Key value = english::written_value(numeral);
    for (SaidWord& word : std::span(said_).subspan(first_said)) word.numeral = value;
  }
  if (is_scaled) say({scale}, source);
  if (currency) {
    owed_currency_ = currency;
    owing_word_ = word_;
  }
  return is_scaled ? static_cast<int>(letters_.size()) : index + numeral.length;
}

// Unless the reading is exact, the currency is said only if the other transcript has one.
void Speech::pay_currency() {
  const char32_t currency = std::exchange(owed_currency_, 0);
  if (!currency || !(is_exact_ || other_.has(english::kCurrency)) || sounds_.empty()) return;
  next_edge_ = Edge::kNone;
  say_currency(currency, sounds_.back().source, Part::kOther);
  if (is_exact_) said_.back().first_word = owing_word_;
}

void Speech::say_currency(char32_t currency, Range source, Part part) {
  const std::string_view name = english::spell_sign(currency);
  name.empty() ? note_literal({{{currency, source}}}) : say(name, source, part);
}

// Gives one form to what is said in several: "negative five", "one dollar", "a hundred and five", "60s".
void Speech::tidy_said_words() {
  for (std::size_t index = 0; index < said_.size(); ++index) {
    SaidWord& word = said_[index];
    const auto number_before = [&] { return index > 0 ? number_word(said_[index - 1].spelling) : nullptr; };
    const auto precedes_number = [&] {
      return index + 1 < said_.size() &&
             (number_word(said_[index + 1].spelling) || said_[index + 1].spelling == "point");
    };
    const auto respell = [&](std::string spelling) {
      word.spelling = std::move(spelling);
      word.is_literal = false;
    };
    const auto is_one_of = [&](std::initializer_list<std::string_view> spellings) {
      return std::find(spellings.begin(), spellings.end(), word.spelling) != spellings.end();
    };
    if (is_one_of({"negative"}) && precedes_number()) {
      respell("minus");
    } else if (is_one_of({"dollar", "euro", "pound", "rupee", "cent", "degree"}) && number_before()) {
      respell(word.spelling + 's');
    } else if (is_one_of({"and"}) && precedes_number() && number_before() && english::is_scale(number_before()->term)) {
      respell("");
    } else if (is_one_of({"s"}) && index > 0 && said_[index - 1].numeral && said_[index - 1].spelling.ends_with('y') &&
               said_[index - 1].last_word == word.last_word) {
      std::string& decade = said_[index - 1].spelling;
      decade.replace(decade.size() - 1, 1, "ies");
      respell("");
    }
  }
}

// Says nothing if the phrase is empty.
void Speech::say(std::string_view phrase, Range source, Part part) {
  for (std::size_t begin = 0, end; begin < phrase.size(); begin = end + 1) {
    end = std::min(phrase.find(' ', begin), phrase.size());
    const std::string_view word = phrase.substr(begin, end - begin);
    const std::size_t start = sounds_.size();
    for (const char letter : word)
      sounds_.push_back({static_cast<char32_t>(letter), source, kUnknown, 0, Edge::kNone, part});
    sound_out(std::span(sounds_).subspan(start), Language::kEnglish);
    sounds_[start].edge = std::exchange(next_edge_, Edge::kNone);
    note(word);
  }
}

void Speech::say(english::Spoken word, Range source) {
  const std::size_t start = sounds_.size();
  append(sounds_of(word));
  for (std::size_t i = start; i < sounds_.size(); ++i) sounds_[i].source = source;
  terms_.add(word.term, word.ordinal);
  if (is_exact_) note(english::spell(word.term, word.ordinal));
}

void Speech::append(std::span<const Sound> sounds) {
  const std::size_t start = sounds_.size();
  sounds_.insert(sounds_.end(), sounds.begin(), sounds.end());
  sounds_[start].edge = std::exchange(next_edge_, Edge::kNone);
}

// An exact reading also keeps its words.
void Speech::note(std::string_view spelling) {
  if (is_exact_) said_.push_back({std::string(spelling), word_, word_, 0, false});
}

void Speech::note_literal(std::span<const Sound> letters) {
  if (!is_exact_) return;
  const bool is_clitic = !sounds_.empty() && sounds_.back().letter == '\'' && !said_.empty() && !said_.back().numeral;
  if (!is_clitic) said_.push_back({{}, word_, word_});
  for (const Sound& sound : letters) append_utf8(said_.back().spelling, sound.letter);
}

}  // namespace arnlu::align
