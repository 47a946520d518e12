#include "align/sounds.h"

#include <initializer_list>

namespace arnlu::align {
namespace {

constexpr Phone kPhoneOfLetter[26] = {kA, kB, kK, kD, kE, kF, kG, kH, kI, kJ, kK, kL, kM,
                                      kN, kO, kP, kK, kR, kS, kT, kU, kV, kW, kX, kI, kZ};
constexpr std::uint8_t kConsonantWeight = 10, kVowelWeight = 6, kGlideWeight = 5, kTrailingVowelWeight = 2;
constexpr std::uint8_t kSilentWeight = 1;

bool is_vowel(char32_t letter) { return is_ascii_letter(letter) && kPhoneOfLetter[letter - 'a'] <= kU; }
bool softens(char32_t letter) { return letter == 'e' || letter == 'i' || letter == 'y'; }

// The phone of English letter `at`, from its neighbours.
Phone english_phone(std::span<const Sound> word, int at) {
  const int size = static_cast<int>(word.size());
  const auto letter = [&](int offset) {
    return at + offset >= 0 && at + offset < size ? word[at + offset].letter : U' ';
  };
  const char32_t before = letter(-1), next = letter(1);
  const bool is_tion = at > 0 && next == 'i' && (letter(2) == 'o' || letter(2) == 'a');
  switch (letter(0)) {
    case 'b': return before == 'm' && next == ' ' ? kSilent : kB;
    case 'c':
      return next == 'h' ? (letter(2) == 'r' || before == 's' ? kK : kCh) : is_tion ? kSh : softens(next) ? kS : kK;
    case 'd': return next == 'g' ? kSilent : kD;
    case 'e':
      return size > 3 && !is_vowel(before) && (next == ' ' || (letter(2) == ' ' && (next == 's' || next == 'd')))
                 ? kSilent
                 : kE;
    case 'g': return at > 0 && (next == 'h' || (next == 'n' && letter(2) == ' ')) ? kSilent : softens(next) ? kJ : kG;
    case 'h': return at == 0 || (is_vowel(before) && is_vowel(next)) ? kH : kSilent;
    case 'k': return at == 0 && next == 'n' ? kSilent : kK;
    case 'p': return next == 'h' ? kF : at == 0 && next == 's' ? kSilent : kP;
    case 's': return next == 'h' || is_tion ? kSh : kS;
    case 't': return next == 'h' ? kTh : is_tion ? kSh : next == 'c' && letter(2) == 'h' ? kSilent : kT;
    case 'w': return at == 0 && next == 'r' ? kSilent : is_vowel(before) && !is_vowel(next) ? kU : kW;
    case 'y': return at == 0 && is_vowel(next) ? kY : kI;
    default: return kPhoneOfLetter[letter(0) - 'a'];
  }
}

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

void sound_out(std::span<Sound> letters, bool english) {
  Phone previous = kPhones;
  for (int at = 0; at < static_cast<int>(letters.size()); ++at) {
    Sound& sound = letters[at];
    if (!is_ascii_letter(sound.letter)) {
      const Kind kind = kind_of(sound.letter);
      sound.phone = previous = kind == Kind::kUnspaced ? kSyllable : kUnknown;
      sound.weight = kind == Kind::kMark ? kTrailingVowelWeight : kConsonantWeight;
      continue;
    }
    const Phone phone = sound.phone = english ? english_phone(letters, at) : kPhoneOfLetter[sound.letter - 'a'];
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
