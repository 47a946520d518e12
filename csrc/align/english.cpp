#include "align/english.h"

namespace arnlu::align::english {
namespace {

// clang-format off
constexpr std::string_view kTermNames[kTerms] = {
    "zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve",
    "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen",
    "twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety",
    "hundred", "thousand", "million", "billion", "trillion", "half", "quarter",
    "january", "february", "march", "april", "may", "june", "july", "august", "september", "october", "november",
    "december", "point", "and", "a", "of", "past", "to", "dot", "oclock", "cents", "dollars"};

constexpr std::string_view kOrdinalNames[kHalf] = {
    "zeroth", "first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth",
    "eleventh", "twelfth", "thirteenth", "fourteenth", "fifteenth", "sixteenth", "seventeenth", "eighteenth",
    "nineteenth", "twentieth", "thirtieth", "fortieth", "fiftieth", "sixtieth", "seventieth", "eightieth",
    "ninetieth", "hundredth", "thousandth", "millionth", "billionth", "trillionth"};

constexpr std::string_view kDecades[] = {
    "twenties", "thirties", "forties", "fifties", "sixties", "seventies", "eighties", "nineties"};

constexpr std::string_view kAbbreviations[][2] = {
    {"mr", "mister"}, {"mrs", "missus"}, {"ms", "miss"}, {"dr", "doctor"}, {"prof", "professor"},
    {"jr", "junior"}, {"sr", "senior"}, {"vs", "versus"}, {"ltd", "limited"}, {"mt", "mount"}, {"ave", "avenue"},
    {"blvd", "boulevard"}, {"rd", "road"}, {"dept", "department"}, {"ok", "okay"}, {"km", "kilometers"},
    {"kg", "kilograms"}, {"cm", "centimeters"}, {"mg", "milligrams"}, {"ml", "milliliters"}, {"lb", "pounds"},
    {"lbs", "pounds"}, {"oz", "ounces"}, {"ft", "feet"}, {"hr", "hour"}, {"hrs", "hours"}, {"pct", "percent"},
    {"feb", "february"}, {"apr", "april"}, {"aug", "august"}, {"sept", "september"}, {"oct", "october"},
    {"nov", "november"}, {"dec", "december"}};

constexpr std::string_view kCurrencyWords[] = {
    "dollar", "bucks", "euro", "euros", "pound", "pounds", "yen", "rupee", "rupees"};
constexpr std::string_view kFillers[] = {"uh", "um", "uhm", "umm", "uhh", "eh", "ah", "er", "erm", "hm", "hmm", "mm", "mhm"};
constexpr std::string_view kNoises[] = {
    "unk", "noise", "laughter", "laugh", "inaudible", "unintelligible", "crosstalk", "silence", "music", "cough"};
constexpr std::pair<std::string_view, int> kRomanNumerals[] = {
    {"ii", 2}, {"iii", 3}, {"iv", 4}, {"vi", 6}, {"vii", 7}, {"viii", 8}, {"ix", 9}, {"xi", 11}, {"xii", 12}};

constexpr std::string_view kLetterNames[26] = {
    "alpha", "bravo", "charlie", "delta", "echo", "foxtrot", "golf", "hotel", "india", "juliet", "kilo", "lima", "mike",
    "november", "oscar", "papa", "quebec", "romeo", "sierra", "tango", "uniform", "victor", "whiskey", "xray", "yankee",
    "zulu"};
constexpr std::pair<std::string_view, char> kOtherLetterNames[] = {
    {"alfa", 'a'}, {"juliett", 'j'}, {"whisky", 'w'}, {"ray", 'x'}};

constexpr std::string_view kMicrometres = "micrometers,micrometres,micrometer,micrometre,microns,micron";
constexpr std::string_view kUnits[][2] = {
    {"mm", "millimeters,millimetres,millimeter,millimetre"}, {"um", kMicrometres}, {"μm", kMicrometres},
    {"ah", "amp hours,amp hour,ampere hours,ampere hour"}};
// clang-format on

class Lexicon {
 public:
  Lexicon() {
    for (int letter = 0; letter < 26; ++letter) add(kLetterNames[letter], {Role::kLetterName, Term(letter)});
    for (const auto& [word, letter] : kOtherLetterNames) add(word, {Role::kLetterName, Term(letter - 'a')});
    // "November" becomes a month again here. TermBag knows that it is both.
    for (int term = 0; term < kTerms; ++term) add(kTermNames[term], {Role::kTerm, Term(term)});
    for (int term = 0; term < kHalf; ++term) add(kOrdinalNames[term], {Role::kOrdinal, Term(term)});
    for (int ten = 0; ten < 8; ++ten) add(kDecades[ten], {Role::kTerm, Term(kTwenty + ten)});
    for (const auto& [written, spoken] : kAbbreviations) add(written, {Role::kAbbreviation, kZero, spoken});
    for (const auto word : kCurrencyWords) add(word, {Role::kTerm, kCurrency});
    for (const auto word : kFillers) add(word, {Role::kFiller});
    for (const auto word : kNoises) add(word, {Role::kNoise});
    for (const auto& [word, value] : kRomanNumerals) add(word, {Role::kRoman, Term(value)});
    for (const auto word : {"oh", "o", "nought"}) add(word, {Role::kZeroInNumber});
    for (const auto word : {"cent", "pence"}) add(word, {Role::kTerm, kCents});
    for (const auto word : {"o'clock", "clock"}) add(word, {Role::kTerm, kOClock});
    add("double", {Role::kRepeater, Term(2)});
    add("triple", {Role::kRepeater, Term(3)});
  }

  const Lexeme* find(Key word) const {
    const std::size_t slot = slot_of(word);
    return keys_[slot] ? &lexemes_[slot] : nullptr;
  }

 private:
  static constexpr std::size_t kSlots = 1024;

  std::size_t slot_of(Key word) const {
    std::size_t slot = word % kSlots;
    while (keys_[slot] && keys_[slot] != word) slot = (slot + 1) % kSlots;
    return slot;
  }
  void add(std::string_view word, Lexeme lexeme) {
    const std::size_t slot = slot_of(key_of(word));
    keys_[slot] = key_of(word);
    lexemes_[slot] = lexeme;
  }

  Key keys_[kSlots] = {};
  Lexeme lexemes_[kSlots] = {};
};

const Lexicon kLexicon;

}  // namespace

const Lexeme* look_up(Key word) { return kLexicon.find(word); }

std::string_view spell(Term term, bool ordinal) {
  return ordinal && term < kHalf ? kOrdinalNames[term] : kTermNames[term];
}

std::string_view spell_sign(char32_t sign) {
  switch (sign) {
    case '%': return "percent";
    case '&': return "and";
    case '+': return "plus";
    case '@': return "at";
    case U'°': return "degrees";
    case '$': return "dollars";
    case U'¢': return "cents";
    case U'€': return "euros";
    case U'£': return "pounds";
    case U'¥': return "yen";
    case U'₹': return "rupees";
    default: return {};
  }
}

std::string_view letter_name(int letter) { return kLetterNames[letter]; }

std::string_view mark_names(char32_t mark, MarkPosition position) {
  using enum MarkPosition;
  switch (mark) {
    case '-':
      if (position == kBeforeNumber || position == kAfter) return "minus,negative";
      return position == kBetweenDigits ? "dash,hyphen,to,through,minus" : "dash,hyphen,minus";
    case '#':
      if (position == kBeforeNumber) return "number,hash,pound";
      return position == kBeforeLetters ? "hashtag,hash" : "sharp,hash,pound,number";
    case '.': return position == kBetweenDigits ? "point,dot" : "dot,point,period";
    case '/': return position == kBetweenDigits ? "slash,over,stroke" : "slash,forward slash,stroke";
    case ':': return position == kBetweenDigits ? "colon,to" : "colon";
    case '+': return "plus,positive";
    case '_': return "underscore";
    case ',': return "comma";
    case '*': return "star,asterisk,times";
    case '^': return "caret";
    case '=': return "equals";
    case '?': return "question mark";
    case '<': return "less than,under";
    case '>': return "more than,greater than,over";
    case U'≤': return "at most";
    case U'≥': return "at least";
    case U'±': return "plus or minus";
    default: return {};
  }
}

std::string_view unit_names(Key word) {
  static const auto keys = [] {
    std::array<Key, std::size(kUnits)> all;
    for (std::size_t unit = 0; unit < all.size(); ++unit) all[unit] = key_of(kUnits[unit][0]);
    return all;
  }();
  const auto found = std::find(keys.begin(), keys.end(), word);
  return found == keys.end() ? std::string_view{} : kUnits[found - keys.begin()][1];
}

}  // namespace arnlu::align::english
