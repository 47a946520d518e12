// Walks one line of strict JSON in place, building nothing.
//
// Decoding rows into Python objects took a third of `arnlu align`, and held the GIL while it did. This only has to
// accept or refuse: a line that it refuses is read again by msgspec, which says what is wrong.
#pragma once

#include <string_view>
#include <vector>

#include "align/text.h"

namespace arnlu::align {

struct InvalidRow {
  const char* reason;
};

// As it was written, so that it can be copied with all its digits.
struct JsonNumber {
  std::string_view json;

  // Near enough for comparing. Not every library has from_chars for doubles, and strtod depends on the locale.
  double value() const;
};

// Each call skips white space first, and throws InvalidRow if what it asks for is not there.
class JsonCursor {
 public:
  explicit JsonCursor(std::string_view line) : at_(line.data()), end_(line.data() + line.size()) {}

  // Where the next token starts.
  const char* position() {
    while (at_ != end_ && *at_ <= ' ' && (*at_ == ' ' || *at_ == '\t' || *at_ == '\r')) ++at_;
    return at_;
  }
  const char* end_of_last_token() const { return at_; }
  bool is_at_end() { return position() == end_; }
  bool is_next(char token) { return !is_at_end() && *at_ == token; }
  bool take(char token) { return is_next(token) && ++at_; }
  bool take(std::string_view word);

  // Points into the line where that can be done, and otherwise into `buffer`.
  Text string(std::vector<std::uint32_t>& buffer);
  // Values beyond what an int holds come back as its largest or smallest.
  int integer();
  JsonNumber number();
  void skip_value(int depth);

  // Calls read(key) for each member, which must consume its value. A key outside ASCII is given as empty.
  template <class Read>
  void object(const Read& read) {
    items('{', '}', [&] {
      char spelled[16];
      const std::string_view name = key(spelled);
      expect(':');
      read(name);
    });
  }

  template <class Read>
  void items(char open, char close, const Read& read) {
    expect(open);
    if (take(close)) return;
    do read();
    while (take(','));
    expect(close);
  }

 private:
  void expect(char token) {
    if (!take(token)) throw InvalidRow{"a value is not of the expected kind"};
  }
  std::string_view key(char (&spelled)[16]);
  void skip_plain_characters();
  char32_t special_character();
  char32_t escaped_unit();
  void digits();

  const char *at_, *end_;
};

}  // namespace arnlu::align
