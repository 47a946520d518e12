#include "align/json_cursor.h"

#include <charconv>
#include <cmath>
#include <limits>

#include "align/bytes.h"

namespace arnlu::align {
namespace {

constexpr int kDeepest = 200;

void require(bool is_valid) {
  if (!is_valid) throw InvalidRow{"it is not valid JSON in UTF-8"};
}

}  // namespace

double JsonNumber::value() const {
  const std::size_t exponent_mark = json.find_first_of("eE");
  double digits = 0, divisor = 1;
  bool is_fraction = false;
  for (const char character : json.substr(0, exponent_mark)) {
    if (is_digit(character)) {
      digits = 10 * digits + (character - '0');
      if (is_fraction) divisor *= 10;
    }
    is_fraction |= character == '.';
  }
  if (exponent_mark != json.npos) digits *= std::pow(10.0, JsonNumber{json.substr(exponent_mark + 1)}.value());
  return (json.front() == '-' ? -digits : digits) / divisor;
}

bool JsonCursor::take(std::string_view word) {
  const char* start = position();
  return std::string_view(start, end_ - start).starts_with(word) && (at_ += word.size());
}

// Stops at a quote, a backslash, a control character or a byte outside ASCII, which as a signed byte is negative.
void JsonCursor::skip_plain_characters() {
  for (; end_ - at_ >= 16; at_ += 16) {
    const auto bytes = read_unaligned<Bytes>(at_);
    if (const auto special = to_bits((bytes == '"') | (bytes == '\\') | (bytes < ' '))) {
      at_ += std::countr_zero(special);
      return;
    }
  }
  while (at_ != end_ && *at_ != '"' && *at_ != '\\' && static_cast<signed char>(*at_) >= ' ') ++at_;
}

char32_t JsonCursor::escaped_unit() {
  unsigned unit = 0;
  require(end_ - at_ >= 6 && at_[0] == '\\' && at_[1] == 'u' &&
          std::from_chars(at_ + 2, at_ + 6, unit, 16).ptr == at_ + 6);
  at_ += 6;
  return unit;
}

// An escape, or a character of several bytes.
char32_t JsonCursor::special_character() {
  require(end_ - at_ >= 2);
  const auto lead = static_cast<std::uint8_t>(*at_);
  char32_t code;
  if (lead == '\\') {
    if (const auto simple = std::string_view("\"\\/bfnrt").find(at_[1]); simple != std::string_view::npos) {
      at_ += 2;
      return "\"\\/\b\f\n\r\t"[simple];
    }
    code = escaped_unit();
    if (code >> 10 == 0xD800 >> 10) {
      const char32_t low = escaped_unit();
      require(low >> 10 == 0xDC00 >> 10);
      code = 0x10000 + ((code & 0x3ff) << 10 | (low & 0x3ff));
    }
  } else {
    const int length = std::countl_one(lead);
    require(length >= 2 && length <= 4 && end_ - at_ >= length);
    code = lead & 0x7f >> length;
    for (int i = 1; i < length; ++i) {
      require((at_[i] & 0xc0) == 0x80);
      code = code << 6 | (at_[i] & 0x3f);
    }
    require(code >= (length == 2 ? 0x80u : length == 3 ? 0x800u : 0x10000u) && code <= 0x10FFFF);
    at_ += length;
  }
  require(code < 0xD800 || code > 0xDFFF);
  return code;
}

Text JsonCursor::string(std::vector<std::uint32_t>& buffer) {
  expect('"');
  const char* plain = at_;
  skip_plain_characters();
  if (at_ != end_ && *at_ == '"') return {plain, static_cast<int>(at_++ - plain), 1, true};
  buffer.clear();
  for (;;) {
    buffer.insert(buffer.end(), plain, at_);
    if (at_ != end_ && *at_ == '"') break;
    buffer.push_back(special_character());
    plain = at_;
    skip_plain_characters();
  }
  ++at_;
  return {buffer.data(), static_cast<int>(buffer.size()), 4, false};
}

std::string_view JsonCursor::key(char (&spelled)[16]) {
  std::vector<std::uint32_t> buffer;
  const Text name = string(buffer);
  if (name.ascii) return {static_cast<const char*>(name.data), static_cast<std::size_t>(name.size)};
  if (buffer.size() > sizeof spelled || *std::max_element(buffer.begin(), buffer.end()) > 0x7f) return {};
  return {spelled, static_cast<std::size_t>(std::copy(buffer.begin(), buffer.end(), spelled) - spelled)};
}

void JsonCursor::digits() {
  require(at_ != end_ && is_digit(*at_));
  while (at_ != end_ && is_digit(*at_)) ++at_;
}

int JsonCursor::integer() {
  const bool is_negative = take('-');
  const char* first = at_;
  digits();
  require(*first != '0' || at_ == first + 1);
  int value = 0;
  if (at_ - first > 9) {
    value = std::numeric_limits<int>::max();
  } else {
    for (; first != at_; ++first) value = 10 * value + (*first - '0');
  }
  return is_negative ? -value : value;
}

JsonNumber JsonCursor::number() {
  const char* start = position();
  integer();
  const auto take_either = [&](char a, char b) { return at_ != end_ && (*at_ == a || *at_ == b) && ++at_; };
  if (take_either('.', '.')) digits();
  if (take_either('e', 'E')) {
    take_either('+', '-');
    digits();
  }
  return {{start, at_}};
}

void JsonCursor::skip_value(int depth) {
  if (depth > kDeepest) throw InvalidRow{"it is nested more than 200 deep"};
  if (take('"')) {
    for (skip_plain_characters(); at_ == end_ || *at_ != '"'; skip_plain_characters()) special_character();
    ++at_;
  } else if (is_next('{')) {
    object([&](std::string_view) { skip_value(depth + 1); });
  } else if (is_next('[')) {
    items('[', ']', [&] { skip_value(depth + 1); });
  } else if (!take("null") && !take("true") && !take("false")) {
    number();
  }
}

}  // namespace arnlu::align
