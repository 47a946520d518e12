#include "align/numerals.h"

namespace arnlu::align::english {
namespace {

constexpr std::size_t kLongestCardinal = 15;  // digits: up to the trillions

std::uint64_t value_of(std::string_view digits) {
  std::uint64_t value = 0;
  for (const char digit : digits.substr(0, kLongestCardinal)) value = 10 * value + (digit - '0');
  return value;
}

// Builds a reading part by part, keeping for each part the wording that fits best.
class Reader {
 public:
  explicit Reader(const TermBag& other) : other_(other) {}

  Reading read(const Numeral& numeral) {
    if (!numeral.minutes.empty()) {
      clock_time(static_cast<int>(value_of(numeral.whole)), static_cast<int>(value_of(numeral.minutes)));
    } else if (numeral.is_money && numeral.fraction.size() == 2 && (other_.has(kCents) || lacks_point())) {
      price(numeral);
    } else {
      // "0.5" is often just "point five".
      const bool drops_zero = numeral.whole == "0" && !numeral.fraction.empty() && other_.once && !other_.has(kZero);
      if (!drops_zero) whole(numeral);
      if (!numeral.fraction.empty()) fraction(numeral.fraction);
    }
    return reading_;
  }

 private:
  bool lacks_point() const { return other_.once && !other_.has(kPoint) && !other_.has(kHalf); }

  // Words that the other transcript has, less those that it lacks.
  int fit() const {
    TermBag used;
    int score = 0;
    for (const auto [term, ordinal] : reading_) {
      if (term == kAnd) continue;
      const bool found = ((used.has(term) ? other_.twice : other_.once) >> term & 1);
      score += found ? 1 : -1;
      used.add(term);
    }
    return score;
  }

  // Each wording says its words and returns true, or returns false if it does not apply. Ties go to the first.
  template <class... Wordings>
  void best_of(const Wordings&... wordings) {
    const int start = reading_.size();
    Reading best;
    int best_fit = -1000;
    const auto attempt = [&](const auto& wording) {
      if (!other_.once && best_fit > -1000) return;
      reading_.resize(start);
      if (!wording()) return;
      if (const int score = fit(); score > best_fit) {
        best = reading_;
        best_fit = score;
      }
    };
    (attempt(wordings), ...);
    reading_ = best;
  }

  bool say(std::initializer_list<int> terms) {
    for (const int term : terms) reading_.say(term);
    return true;
  }

  bool digits(std::string_view text) {
    for (const char digit : text) reading_.say(digit - '0');
    return true;
  }

  bool cardinal(std::uint64_t value) {
    if (value < 20) return say({static_cast<int>(value)});
    if (value < 100)
      return say({kTwenty + static_cast<int>(value / 10) - 2}) && (value % 10 == 0 || cardinal(value % 10));
    std::uint64_t unit = value < 1000 ? 100 : 1000;
    int scale = value < 1000 ? kHundred : kThousand;
    for (; scale >= kThousand && value / unit >= 1000; ++scale) unit *= 1000;
    return counted(value, unit, scale);
  }

  bool counted(std::uint64_t value, std::uint64_t unit, int scale) {
    cardinal(value / unit);
    say({scale});
    const std::uint64_t rest = value % unit;
    if (rest && rest < 100 && other_.has(kAnd)) say({kAnd});
    return rest == 0 || cardinal(rest);
  }

  // The second half of a year or a clock time: "oh five", "twenty one".
  bool two_digits(int value) { return (value >= 10 || say({kZero})) && cardinal(value); }

  void whole(const Numeral& numeral) {
    const std::string& text = numeral.whole;
    const std::uint64_t value = value_of(text);
    const bool is_amount = text.size() <= kLongestCardinal;
    const bool has_halves = is_amount && text[0] != '0' && value >= 100 && value < 10000;
    // "07" may be said "seven", but its zero is kept unless something speaks for that.
    const bool is_count = text[0] != '0' || text.size() == 1 || (text.size() == 2 && (other_.once || numeral.in_date));
    const bool like_a_year = !numeral.grouped && !numeral.is_money && value > 1100 && value < 2100 && value / 10 != 200;
    const auto in_halves = [&] {
      return has_halves && value % 100 && cardinal(value / 100) && two_digits(value % 100);
    };
    best_of(
        [&] { return like_a_year && in_halves(); }, [&] { return is_amount && is_count && cardinal(value); }, in_halves,
        [&] { return has_halves && value > 1000 && value % 1000 && counted(value, 100, kHundred); },
        [&] { return text.size() > 1 && digits(text); },
        [&] { return text.size() == 4 && text[0] == '0' && two_digits(value / 100) && two_digits(value % 100); },
        [&] {
          return is_amount && value >= 1 && value <= 12 && other_.has(kJanuary + value - 1) && numeral.in_date &&
                 say({kJanuary + static_cast<int>(value) - 1});
        },
        [&] { return numeral.is_denominator && (value == 2 || value == 4) && say({value == 2 ? kHalf : kQuarter}); });
    // "May 5" is said "May fifth".
    reading_.last().ordinal =
        numeral.ordinal || (numeral.fraction.empty() && other_.ordinals >> reading_.last().term & 1);
  }

  void fraction(std::string_view text) {
    const std::string_view trimmed = text.substr(0, text.find_last_not_of('0') + 1);
    best_of([&] { return say({kPoint}) && digits(text); },
            [&] { return trimmed.size() < text.size() && (trimmed.empty() || (say({kPoint}) && digits(trimmed))); },
            [&] { return text.size() == 2 && text[0] != '0' && say({kPoint}) && cardinal(value_of(text)); },
            [&] { return trimmed == "5" && other_.has(kHalf) && say({kAnd, kArticle, kHalf}); },
            [&] { return trimmed == "25" && other_.has(kQuarter) && say({kAnd, kArticle, kQuarter}); });
  }

  // "$1.25" as "one dollar and twenty five cents", or as little of that as the other transcript has.
  void price(const Numeral& numeral) {
    const std::uint64_t cents = value_of(numeral.fraction);
    if (value_of(numeral.whole) || !cents) {
      whole(numeral);
      if (other_.has(kCurrency)) say({kCurrency});
      if (cents && other_.has(kAnd)) say({kAnd});
    }
    if (cents) cardinal(cents);
    if (cents && other_.has(kCents)) say({kCents});
  }

  void clock_time(int hour, int minute) {
    const auto on_dial = [](int hours) { return (hours + 11) % 12 + 1; };
    const auto plain = [&](int hours) {
      return cardinal(hours) && (minute ? two_digits(minute) : !other_.has(kOClock) || say({kOClock}));
    };
    const auto part_of_hour = [&](int minutes) {
      return minutes == 15 ? say({kQuarter}) : minutes == 30 ? say({kHalf}) : cardinal(minutes);
    };
    best_of([&] { return plain(hour); }, [&] { return plain(on_dial(hour)); },
            [&] { return minute == 0 && cardinal(hour) && say({kHundred}); },
            [&] { return minute && minute <= 30 && part_of_hour(minute) && say({kPast}) && cardinal(on_dial(hour)); },
            [&] {
              return minute > 30 && minute < 60 && part_of_hour(60 - minute) && say({kTo}) &&
                     cardinal(on_dial(hour + 1));
            });
  }

  const TermBag& other_;
  Reading reading_;
};

}  // namespace

Numeral parse_numeral(std::span<const Sound> letters) {
  Numeral numeral;
  int& at = numeral.length;
  const auto letter = [&](int index) {
    return index < static_cast<int>(letters.size()) ? letters[index].letter : U' ';
  };
  const auto digits_from = [&](int index) {
    int end = index;
    while (is_digit(letter(end))) ++end;
    return end - index;
  };
  const auto take_digits = [&](std::string& into) {
    while (is_digit(letter(at))) into += static_cast<char>(letter(at++));
  };
  take_digits(numeral.whole);
  if (numeral.whole.empty()) numeral.whole = "0";
  while (letter(at) == ',' && digits_from(at + 1) == 3) {
    ++at;
    numeral.grouped = true;
    take_digits(numeral.whole);
  }
  const auto is_suffix = [&](char32_t first, char32_t second) {
    return letter(at) == first && letter(at + 1) == second;
  };
  if (letter(at) == '.' && digits_from(at + 1)) {
    ++at;
    take_digits(numeral.fraction);
  } else if (letter(at) == ':' && numeral.whole.size() <= 2 && digits_from(at + 1) == 2) {
    ++at;
    take_digits(numeral.minutes);
  } else if (!is_ascii_letter(letter(at + 2)) &&
             (is_suffix('s', 't') || is_suffix('n', 'd') || is_suffix('r', 'd') || is_suffix('t', 'h'))) {
    at += 2;
    numeral.ordinal = true;
  }
  return numeral;
}

Key written_value(const Numeral& numeral) {
  const auto without_last_zeros = [](const std::string& digits) {
    return digits.substr(0, digits.find_last_not_of('0') + 1);
  };
  if (!numeral.minutes.empty()) return key_of(std::to_string(value_of(numeral.whole)) + ':' + numeral.minutes);
  // $3.10 is $3.1, but version 3.10 is not version 3.1.
  const std::string fraction = numeral.is_money ? without_last_zeros(numeral.fraction) : numeral.fraction;
  return key_of(fraction.empty() ? without_last_zeros(numeral.whole) : numeral.whole + '.' + fraction);
}

Reading read_numeral(const Numeral& numeral, const TermBag& other) { return Reader(other).read(numeral); }

}  // namespace arnlu::align::english
