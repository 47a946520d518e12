#include "values/pronunciation.h"

#include <bit>

namespace arnlu::values {
namespace {

using namespace align;

// A bit for each term in [first, last).
constexpr std::uint64_t terms(int first, int last) { return (std::uint64_t{1} << last) - (std::uint64_t{1} << first); }

// The aligner reads a numeral with the words that the other transcript has. These stand in for that transcript.
english::TermBag numeral_style(int style) {
  using namespace english;
  constexpr std::uint64_t kScales = terms(kHundred, kHalf);
  constexpr std::uint64_t kStyles[] = {
      0,                                   // the usual reading
      terms(kZero, 10),                    // digit by digit
      terms(10, kHundred),                 // in pairs: "two fifteen"
      kScales | terms(kCurrency, kTerms),  // in full, with "dollars"
      kScales | terms(kAnd, kAnd + 1),     // "two hundred and fifteen"
  };
  return {kStyles[style], kStyles[style], 0};
}

bool is_vowel(std::uint32_t sound) { return sound <= kU || sound == kSecondVowel; }

}  // namespace

Key hash_letters(Symbols symbols, Key so_far) {
  for (const Symbol symbol : symbols) so_far = (std::rotl(so_far, 23) + symbol.letter + 1) * 0x9e3779b97f4a7c15;
  return so_far;
}

std::string spelling_of(Symbols word) {
  std::string spelling;
  for (const Symbol symbol : word) {
    if (symbol.letter != 'x' || symbol.sound != kS) append_utf8(spelling, symbol.letter);  // x has two symbols
  }
  return spelling;
}

void Pronouncer::collect_fillers(const Text& text, std::vector<Key>& fillers) {
  words_.split(text, Splitting::kNormalised);
  for (const Key key : words_.keys()) {
    const english::Lexeme* lexeme = english::look_up(key);
    const bool is_filler = lexeme && (lexeme->role == english::Role::kFiller || lexeme->role == english::Role::kNoise);
    if (is_filler && std::ranges::find(fillers, key) == fillers.end()) fillers.push_back(key);
  }
}

bool Pronouncer::read(bool english, std::span<const Key> voiced, int style) {
  speech_.read(words_, {0, words_.size()}, numeral_style(style), voiced);
  symbols_.clear();
  tokens_.clear();
  has_digit_ = false;
  const Text& text = words_.text();
  int word = 0, token_word = -1;
  const Sound* previous = nullptr;
  for (const Sound& sound : speech_.sounds()) {
    while (word + 1 < words_.size() && words_[word + 1].begin <= sound.source.begin) ++word;
    const bool is_new_word = word != token_word;
    if (english && !is_new_word && sound.edge == Edge::kClitic && sound.source.end + 1 == words_[word].end &&
        (text[sound.source.end] | 0x20) == 's') {
      begin_token(word, true);
    }
    if (sound.weight == 0) continue;  // punctuation, or a vowel that only capitals suggest

    if (previous && (is_new_word || sound.edge == Edge::kSeam)) {
      // "21" has no gap in it, so "twenty one" must have none.
      const auto is_numeric = [](const Sound& part) { return part.part == Part::kNumber || part.part == Part::kLink; };
      const bool is_unspaced = kind_of(text[sound.source.begin]) == Kind::kUnspaced ||
                               kind_of(text[previous->source.begin]) == Kind::kUnspaced;
      if (!is_unspaced && !(is_numeric(sound) && is_numeric(*previous))) symbols_.push_back({U' ', kWordGap});
    }
    if (is_new_word) begin_token(word, false);
    token_word = word;
    add_symbols(sound, english);
    tokens_.back().symbols.end = static_cast<int>(symbols_.size());
    if (kind_of(text[sound.source.begin]) == Kind::kDigit) has_digit_ = tokens_.back().has_digit = true;
    previous = &sound;
  }
  const Key reading = hash_letters(symbols_);
  if (symbols_.empty() || std::ranges::find(readings_, reading) != readings_.end()) return false;
  readings_.push_back(reading);
  return true;
}

void Pronouncer::begin_token(int word, bool is_possessive) {
  const int start = static_cast<int>(symbols_.size());
  Range characters = words_[word];
  if (is_possessive) {
    Token& stem = tokens_.back();
    stem.characters.end = characters.begin = characters.end - 2;
    spelling_.clear();
    words_.text().fold(stem.characters, [&](char32_t code, int) { append_utf8(spelling_, code); });
    stem.key = key_of(spelling_);
  }
  tokens_.push_back({{start, start}, characters, words_.key(word), is_possessive});
}

void Pronouncer::add_symbols(const Sound& sound, bool english) {
  const std::uint32_t before = symbols_.empty() ? std::uint32_t{kWordGap} : symbols_.back().sound;
  std::uint32_t sound_class = sound.phone;
  if (sound.phone == kX) {
    symbols_.push_back({sound.letter, kK});
    sound_class = kS;
  } else if (is_vowel(sound.phone) && is_vowel(before)) {
    sound_class = kSecondVowel;
  } else if (sound.phone < kSilent && (sound.phone == before || (sound.phone == kR && before == kWeakR))) {
    sound_class = kSilent;
  } else if (english && sound.phone == kR && is_vowel(before)) {
    sound_class = kWeakR;
  }
  symbols_.push_back({sound.letter, sound_class});
}

}  // namespace arnlu::values
