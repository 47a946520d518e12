#include "values/phonemes.h"

namespace arnlu::values {
namespace {

using namespace align;

constexpr int name_code(std::string_view name) {
  const auto letter = [&](std::size_t at) {
    return at < name.size() && name[at] - 'A' + 0u < 26 ? name[at] - 'A' : 26;
  };
  return letter(0) * 27 + letter(1);
}

constexpr auto kPhonemeOfName = [] {
  std::array<std::int8_t, 27 * 27> table{};
  table.fill(-1);
  for (std::size_t phoneme = 0; phoneme < kPhonemes.size(); ++phoneme) table[name_code(kPhonemes[phoneme])] = phoneme;
  for (const auto& [name, merged] : {std::pair{"DH", "TH"}, {"NG", "N"}, {"ZH", "SH"}, {"ER", "AH"}})
    table[name_code(name)] = table[name_code(merged)];
  return table;
}();

constexpr int phoneme_named(std::string_view name) { return kPhonemeOfName[name_code(name)]; }

// The aligner's consonants are in the order of ours.
static_assert(phoneme_named("P") == kVowelPhonemes && phoneme_named("HH") - kVowelPhonemes == kH - kP);

// Until `set_prominences`, `sound` holds only a vowel's prominence.
void add(int phoneme, Prominence prominence, std::vector<Symbol>& out) {
  if (phoneme >= 0) out.push_back({static_cast<char32_t>(phoneme), prominence});
}

void add_arpabet(std::string_view arpabet, std::vector<Symbol>& out) {
  while (!arpabet.empty()) {
    const std::string_view name = arpabet.substr(0, arpabet.find(' '));
    arpabet.remove_prefix(std::min(arpabet.size(), name.size() + 1));
    add(phoneme_named(name), name.ends_with('1') ? kStrong : name.ends_with('0') ? kWeak : kPlain, out);
    if (name.starts_with("ER")) add(phoneme_named("R"), kPlain, out);
  }
}

void add_guessed(Symbols word, std::vector<Symbol>& out) {
  constexpr std::string_view kVowelOfLetter[] = {"AA", "EH", "IH", "OW", "UH"};
  for (const Symbol symbol : word) {
    const int phone = symbol.sound == kWeakR ? +kR : +symbol.sound;
    if (phone <= kH) add(phone <= kU ? phoneme_named(kVowelOfLetter[phone]) : kVowelPhonemes + phone - kP, kPlain, out);
  }
}

void add_word(Symbols word, const Dictionary& dictionary, std::vector<Symbol>& out) {
  std::string spelling = spelling_of(word);
  if (const auto arpabet = dictionary.arpabet(key_of(spelling)); !arpabet.empty()) return add_arpabet(arpabet, out);
  if (spelling.ends_with('s')) {  // a plural or a possessive
    spelling.pop_back();
    if (const auto stem = dictionary.arpabet(key_of(spelling)); !stem.empty()) {
      add_arpabet(stem, out);
      return add(phoneme_named("Z"), kPlain, out);
    }
  }
  add_guessed(word, out);
}

void set_prominences(std::span<Symbol> word) {
  const auto is_vowel = [&](std::size_t at) { return at < word.size() && word[at].letter < kVowelPhonemes; };
  for (std::size_t at = 0; at < word.size(); ++at) {
    const int prominence = is_vowel(at) ? +word[at].sound : at == 0 ? +kStrong : is_vowel(at + 1) ? +kPlain : +kWeak;
    word[at].sound = word[at].letter + prominence * kPhonemes.size();
  }
}

}  // namespace

void to_phonemes(Symbols letters, const Dictionary& dictionary, std::vector<Symbol>& out) {
  out.clear();
  if (std::ranges::any_of(letters, [](Symbol symbol) { return symbol.sound >= kUnknown && symbol.sound < kPhones; }))
    return;
  for_each_word(letters, [&](Symbols word) {
    const std::size_t first = out.size();
    add_word(word, dictionary, out);
    set_prominences(std::span(out).subspan(first));
  });
}

}  // namespace arnlu::values
