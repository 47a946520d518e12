#include "align/sounds.h"

#include <initializer_list>

#include "align/pinyin.h"
#include "align/spelling_rules.h"

namespace arnlu::align {
namespace {

constexpr std::uint8_t kConsonantWeight = 10, kVowelWeight = 6, kGlideWeight = 5, kTrailingVowelWeight = 2;
constexpr std::uint8_t kSilentWeight = 1, kCharacterWeight = 2;

constexpr auto confusion_table() {
  std::array<std::array<std::uint8_t, 32>, kPhones> table{};
  for (auto& row : table) row.fill(16);
  const auto alike = [&](std::uint8_t cost, std::initializer_list<Phone> phones) {
    for (const Phone a : phones) {
      for (const Phone b : phones) table[a][b] = std::min(table[a][b], cost);
    }
  };
  alike(4, {kA, kE, kI, kO, kU});
  alike(3, {kE, kI});
  alike(3, {kO, kU});
  alike(3, {kI, kY});
  alike(4, {kU, kW});
  // The same place in the mouth, voiced or not.
  alike(4, {kP, kB});
  alike(4, {kT, kD});
  alike(4, {kK, kG});
  alike(4, {kF, kV});
  alike(1, {kS, kZ});
  alike(3, {kG, kJ});
  alike(4, {kSh, kCh, kJ});
  alike(3, {kCh, kK});
  alike(4, {kX, kK});
  alike(4, {kX, kS, kZ});
  // The same manner.
  alike(9, {kP, kB, kT, kD, kK, kG});
  alike(6, {kS, kZ, kSh, kCh, kJ});
  alike(8, {kF, kV, kTh, kS, kZ});
  alike(4, {kM, kN});
  alike(5, {kTh, kT, kD});
  alike(6, {kB, kV});
  alike(7, {kP, kF});
  alike(6, {kV, kW});
  alike(8, {kL, kR, kW});
  alike(9, {kL, kN});
  alike(7, {kJ, kY, kH});
  alike(8, {kT, kD, kCh, kJ});
  alike(9, {kB, kM});
  for (int phone = 0; phone < kSilent; ++phone) table[phone][phone] = 1;
  alike(12, {kUnknown});
  alike(9, {kSyllable});  // a recogniser's wrong character is most often one that sounds the same
  return table;
}

}  // namespace

const std::array<std::array<std::uint8_t, 32>, kPhones> kConfusion = confusion_table();

Language language_named(std::string_view code) {
  constexpr std::string_view kCodes[] = {"en", "de", "es", "fr", "ja"};
  static_assert(std::size(kCodes) == static_cast<int>(Language::kOther));
  return static_cast<Language>(std::ranges::find(kCodes, code) - kCodes);
}

bool sound_out_character(const Sound& character, Language language, std::vector<Sound>& out) {
  const std::string_view syllable = language == Language::kJapanese ? "" : pinyin_of(character.letter);
  for (int at = 0; at < std::ssize(syllable); ++at) {
    const Phone phone = phone_of_pinyin(syllable, at);
    const bool is_glide = phone == kW || phone == kY;
    std::uint8_t weight = phone <= kU ? kVowelWeight : is_glide ? kGlideWeight : kConsonantWeight;
    if (phone == kSilent) weight = kSilentWeight;
    out.push_back({static_cast<char32_t>(syllable[at]), character.source, phone, weight, Edge::kNone, character.part});
  }
  if (syllable.empty()) return false;
  out.push_back({character.letter, character.source, kCharacter, kCharacterWeight, Edge::kNone, character.part});
  return true;
}

void sound_out(std::span<Sound> letters, Language language) {
  const bool english = language == Language::kEnglish;
  Phone previous = kPhones;
  for (int at = 0; at < static_cast<int>(letters.size()); ++at) {
    Sound& sound = letters[at];
    if (!is_ascii_letter(sound.letter)) {
      const Kind kind = kind_of(sound.letter);
      sound.phone = previous = kind == Kind::kUnspaced ? kSyllable : kUnknown;
      sound.weight = kind == Kind::kMark ? kTrailingVowelWeight : kConsonantWeight;
      continue;
    }
    const Phone phone = sound.phone = phone_of_letter(letters, at, language);
    if (phone == kSilent || phone == previous) {
      sound.weight = kSilentWeight;
    } else if (phone <= kU) {
      sound.weight = previous <= kU ? kTrailingVowelWeight : kVowelWeight;
    } else {
      const bool is_glide = phone == kW || phone == kY || phone == kH || (english && phone == kR && previous <= kU);
      sound.weight = is_glide ? kGlideWeight : kConsonantWeight;
    }
    previous = phone;
  }
}

}  // namespace arnlu::align
