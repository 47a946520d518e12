#include "align/spelling_rules.h"

namespace arnlu::align {
namespace {

constexpr Phone kPhoneOfLetter[26] = {kA, kB, kK, kD, kE, kF, kG, kH, kI, kJ, kK, kL, kM,
                                      kN, kO, kP, kK, kR, kS, kT, kU, kV, kW, kX, kI, kZ};

bool is_vowel(char32_t letter) { return is_ascii_letter(letter) && kPhoneOfLetter[letter - 'a'] <= kU; }
bool softens(char32_t letter) { return letter == 'e' || letter == 'i' || letter == 'y'; }

bool is_one_of(char32_t letter, std::u32string_view letters) { return letters.find(letter) != letters.npos; }

// The letters around one of a word's. Beyond the word they are spaces.
struct Neighbours {
  std::span<const Sound> word;
  int at;

  char32_t operator()(int offset) const {
    return at + offset >= 0 && at + offset < std::ssize(word) ? word[at + offset].letter : U' ';
  }
};

Phone english_phone(Neighbours letter) {
  const int at = letter.at, size = static_cast<int>(letter.word.size());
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

Phone german_phone(Neighbours letter) {
  const char32_t before = letter(-1), next = letter(1);
  const bool ends_syllable = next == ' ' || next == 't';  // where b, d and g lose their voice
  switch (letter(0)) {
    case 'b': return ends_syllable ? kP : kB;
    case 'c': return next != 'h' ? kK : before == 's' ? kSilent : letter(2) == 's' ? kK : kH;
    case 'd': return ends_syllable ? kT : kD;
    case 'e': return before == 'i' ? kSilent : next == 'i' || next == 'y' ? kA : next == 'u' ? kO : kE;
    case 'g': return before == 'n' ? kSilent : ends_syllable ? kK : kG;
    case 'h': return letter.at == 0 || (is_vowel(next) && !is_one_of(before, U"cpt") && next != 'e') ? kH : kSilent;
    case 'j': return kY;
    case 'p': return next == 'h' ? kF : kP;
    case 's': return (next == 'c' && letter(2) == 'h') || (letter.at == 0 && is_one_of(next, U"pt")) ? kSh : kS;
    case 't': return next == 'z' ? kSilent : next == 'i' && letter(2) == 'o' ? kZ : kT;
    case 'v': return kF;
    case 'w': return kV;
    default: return kPhoneOfLetter[letter(0) - 'a'];
  }
}

// As most speakers have it, with z as s and ll as y.
Phone spanish_phone(Neighbours letter) {
  const char32_t before = letter(-1), next = letter(1);
  switch (letter(0)) {
    case 'c': return next == 'h' ? kCh : softens(next) ? kS : kK;
    case 'g': return softens(next) ? kH : kG;
    case 'h': return kSilent;
    case 'j': return kH;
    case 'l': return next == 'l' || before == 'l' ? kY : kL;
    case 'u': return is_one_of(before, U"gq") && softens(next) ? kSilent : kU;
    case 'v': return kB;
    case 'y': return is_vowel(next) ? kY : kI;
    case 'z': return kS;
    default: return kPhoneOfLetter[letter(0) - 'a'];
  }
}

// A final e is taken for silent, though it may be an é that has lost its accent.
Phone french_phone(Neighbours letter) {
  const char32_t before = letter(-1), next = letter(1);
  const bool is_last = letter.at > 0 && (next == ' ' || (next == 's' && letter(2) == ' '));
  if (is_last && is_one_of(letter(0), U"dpstxz")) return kSilent;
  switch (letter(0)) {
    case 'a': return next == 'u' ? kO : next == 'i' ? kE : kA;
    case 'c': return next == 'h' ? kSh : softens(next) ? kS : kK;
    case 'e':
      if ((is_last && letter.at > 2) || (next == 'a' && letter(2) == 'u')) return kSilent;
      return is_one_of(next, U"mn") && !is_vowel(letter(2)) && letter(2) != next ? kA : kE;
    case 'g': return softens(next) ? kJ : next == 'n' ? kSilent : kG;
    case 'h': return kSilent;
    case 'i': return is_one_of(before, U"ae") ? kSilent : before == 'o' ? kA : kI;
    case 'm': return is_one_of(next, U"bp") ? kN : kM;
    case 'o': return next == 'u' ? kU : next == 'i' ? kW : kO;
    case 'p': return next == 'h' ? kF : kP;
    case 'r': return before == 'e' && is_last && letter.at > 3 ? kSilent : kR;
    case 's': return is_vowel(before) && is_vowel(next) ? kZ : kS;
    case 't': return next == 'i' && letter(2) == 'o' && before != 's' ? kS : kT;
    case 'u': return is_one_of(before, U"aeoq") || (before == 'g' && softens(next)) ? kSilent : kU;
    default: return kPhoneOfLetter[letter(0) - 'a'];
  }
}

}  // namespace

Phone phone_of_letter(std::span<const Sound> word, int at, Language language) {
  switch (language) {
    case Language::kEnglish: return english_phone({word, at});
    case Language::kGerman: return german_phone({word, at});
    case Language::kSpanish: return spanish_phone({word, at});
    case Language::kFrench: return french_phone({word, at});
    default: return kPhoneOfLetter[word[at].letter - 'a'];
  }
}

// The h of zh, ch and sh and the g of ng weigh little, since many speakers do not say them.
Phone phone_of_pinyin(std::string_view syllable, int at) {
  const bool is_retroflex = syllable.substr(1).starts_with('h');
  switch (syllable[at]) {
    case 'c':
    case 'q': return kCh;
    case 'g': return at == 0 ? kG : kSilent;
    case 'h': return at == 0 ? kH : kSilent;
    case 's': return is_retroflex ? kSh : kS;
    case 'v': return kU;
    case 'x': return kSh;
    case 'y': return kY;
    case 'z': return is_retroflex ? kJ : kZ;
    default: return kPhoneOfLetter[syllable[at] - 'a'];
  }
}

}  // namespace arnlu::align
