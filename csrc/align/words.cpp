#include "align/words.h"

#include <utility>

#include "align/bytes.h"
#include "align/marks.h"

namespace arnlu::align {
namespace {

constexpr int kPadding = 96;  // spaces after the text, so that whole vectors can be read past its end

Key mix(std::uint64_t a, std::uint64_t b) {
  const auto product = static_cast<unsigned __int128>(a ^ 0x9e3779b97f4a7c15) * (b ^ 0xbb67ae8584caa73b);
  return static_cast<Key>(product) ^ static_cast<Key>(product >> 64);
}

// Reads up to 16 bytes past the word. Most words take no branch here, whatever their length.
inline Key hash_padded(const char* word, int length) {
  static constexpr signed char kKeep[32] = {-1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1};
  Key seed = static_cast<Key>(length) << 56;
  for (; length > 16; word += 16, length -= 16)
    seed = mix(read_unaligned<Key>(word), read_unaligned<Key>(word + 8) ^ seed);
  const char* keep = reinterpret_cast<const char*>(kKeep) + 16 - length;
  return mix(read_unaligned<Key>(word) & read_unaligned<Key>(keep),
             (read_unaligned<Key>(word + 8) & read_unaligned<Key>(keep + 8)) ^ seed);
}

Key hash_and_pad(std::string& word) {
  const int length = static_cast<int>(word.size());
  word.append(16, ' ');
  return hash_padded(word.data(), length);
}

Bytes alphanumeric(Bytes bytes) { return between(bytes | 0x20, 'a', 'z') | between(bytes, '0', '9'); }

// A bit for each of 16 characters that is part of a bare word.
std::uint64_t word_bits(const char* at, Splitting splitting) {
  const auto here = read_unaligned<Bytes>(at);
  if (splitting == Splitting::kVerbatim) return to_bits(~(between(here, 9, 13) | between(here, 28, 32)));
  const auto before = read_unaligned<Bytes>(at - 1), after = read_unaligned<Bytes>(at + 1);
  const Bytes sign = between(here, '$', '&') | (here == '+') | (here == '@');
  const Bytes clitic = (here == '\'') & alphanumeric(before) & alphanumeric(after);
  const Bytes in_number =
      ((here == '.') | (here == ',') | (here == ':')) & between(before, '0', '9') & between(after, '0', '9');
  return to_bits(alphanumeric(here) | sign | clitic | in_number);
}

// A bit for each of 16 characters that, if it is in no word, may be the mark of a value.
// Most punctuation stands before a space, where only "#" and "-" can be.
std::uint64_t mark_bits(const char* at) {
  const auto here = read_unaligned<Bytes>(at), after = read_unaligned<Bytes>(at + 1);
  return to_bits(((here > ' ') & (after > ' ')) | (here == '#') | (here == '-'));
}

void lower_case(char* at) {
  auto bytes = read_unaligned<Bytes>(at);
  bytes |= between(bytes, 'A', 'Z') & 0x20;
  std::memcpy(at, &bytes, sizeof bytes);
}

template <class Buffer>
void grow(Buffer& buffer, std::size_t size) {
  if (buffer.size() < size) buffer.resize(size);
}

bool is_flag_half(char32_t code) { return code >= 0x1F1E6 && code <= 0x1F1FF; }

}  // namespace

Key key_of(std::string_view utf8) {
  std::string word(utf8);
  return hash_and_pad(word);
}

void Words::split(const Text& text, Splitting splitting) {
  text_ = text;
  splitting_ = splitting;
  size_ = 0;
  if (text.ascii) return add_ascii({0, text.size});
  // No word spans a space, so one accent or ellipsis slows down only the stretch between the spaces around it.
  for (int done = 0; done < text.size;) {
    const int found = first_non_ascii(done);
    Range slow{found, found};
    while (found < text.size && slow.begin > done && text[slow.begin - 1] != ' ') --slow.begin;
    while (slow.end < text.size && text[slow.end] != ' ') ++slow.end;
    if (slow.begin > done + 1 || text[done] != ' ') add_ascii({done, slow.begin});
    add_unicode(slow);
    done = slow.end;
  }
}

int Words::first_non_ascii(int from) const {
  return text_.visit([&](const auto* codes) {
    return static_cast<int>(std::find_if(codes + from, codes + text_.size, [](auto code) { return code > 0x7f; }) -
                            codes);
  });
}

// Finds the same words as add_unicode, 64 characters at a time.
void Words::add_ascii(Range range) {
  const int length = range.size();
  grow(bytes_, 1 + length + kPadding);
  char* const bytes = bytes_.data() + 1;
  bytes[-1] = ' ';
  text_.visit(
      [&](const auto* codes) { std::copy_n(codes + range.begin, length, reinterpret_cast<std::uint8_t*>(bytes)); });
  std::memset(bytes + length, ' ', kPadding);

  std::size_t count = 2 * size_;
  std::uint64_t open = 0;
  for (int base = 0; base <= length; base += 64) {
    std::uint64_t inside = 0, marks = 0;
    for (int part = 0; part < 64 && base + part < length; part += 16) {
      inside |= word_bits(bytes + base + part, splitting_) << part;
      if (splitting_ == Splitting::kNormalised) marks |= mark_bits(bytes + base + part) << part;
    }
    for (marks &= ~inside; marks; marks &= marks - 1)
      mark_offsets_.push_back(range.begin + base + std::countr_zero(marks));
    std::uint64_t changes = inside ^ (inside << 1 | open);
    open = inside >> 63;
    grow(edges_, count + 64);
    int* const first = edges_.data();
    int* edge = first + count;
    for (; changes; changes &= changes - 1) *edge++ = range.begin + base + std::countr_zero(changes);
    count = edge - first;
  }
  if (splitting_ != Splitting::kVerbatim) {
    for (int at = 0; at < length; at += 16) lower_case(bytes + at);
  }
  const int known = std::exchange(size_, static_cast<int>(count / 2));
  grow(keys_, size_);
  const int* edge = edges_.data() + 2 * known;
  for (Key& key : std::span(keys_.data() + known, size_ - known)) {
    key = hash_padded(bytes + (edge[0] - range.begin), edge[1] - edge[0]);
    edge += 2;
  }
  if (!mark_offsets_.empty()) attach_marks(known);
}

void Words::add_unicode(Range range) {
  const int known = size_;
  for (int begin = range.begin; begin < range.end;) {
    int end = begin;
    if (splitting_ != Splitting::kVerbatim) {
      end = bare_word_end(begin);
    } else {
      while (end < range.end && kind_of(text_[end]) != Kind::kSpace) ++end;
    }
    if (end > begin) {
      grow(edges_, 2 * size_ + 2);
      grow(keys_, size_ + 1);
      set_word(size_++, {begin, end});
      if (splitting_ == Splitting::kNormalised) mark_offsets_.push_back(end);
    }
    begin = std::max(end, begin + 1);
  }
  if (!mark_offsets_.empty()) attach_marks(known);
}

void Words::set_word(int word, Range range) {
  edges_[2 * word] = range.begin;
  edges_[2 * word + 1] = range.end;
  spelling_.clear();
  spell(word, spelling_);
  keys_[word] = hash_and_pad(spelling_);
}

// Widens and joins the bare words from `first_word` on, in place, where they are at or next after one of mark_offsets_.
void Words::attach_marks(int first_word) {
  int written = first_word;
  const auto keep = [&](int word) {
    edges_[2 * written] = edges_[2 * word];
    edges_[2 * written + 1] = edges_[2 * word + 1];
    keys_[written++] = keys_[word];
  };
  const auto link_after = [&](int word) {
    return word + 1 < size_ ? link_between(text_, (*this)[word], (*this)[word + 1]) : Link::kNone;
  };
  int word = first_word;
  const auto keep_up_to = [&](int end) {
    if (written == word) written = word = end;
    while (word < end) keep(word++);
  };
  for (const int offset : mark_offsets_) {
    int marked_word = word;
    while (marked_word < size_ && (*this)[marked_word].end < offset) ++marked_word;
    keep_up_to(marked_word);
    if (word == size_) break;
    // The words up to `last` have only marks between them. An address is all one word.
    int last = word;
    bool is_address = false;
    for (Link link; (link = link_after(last)) != Link::kNone; ++last) is_address |= link == Link::kAddress;
    for (int part = word; part <= last && last > word; ++part) is_address |= marks_address(text_, (*this)[part]);
    for (; word <= last; ++word) {
      const Range bare = (*this)[word];
      while (word < last && (is_address || link_after(word) == Link::kNumeric)) ++word;
      Range marked = with_edge_marks(text_, {bare.begin, (*this)[word].end});
      if (written > 0) marked.begin = std::max(marked.begin, edges_[2 * written - 1]);
      marked.size() == bare.size() ? keep(word) : set_word(written++, marked);
    }
  }
  keep_up_to(size_);
  size_ = written;
  mark_offsets_.clear();
}

// `begin` itself if no word starts there.
int Words::bare_word_end(int begin) const {
  const Kind first = kind_of(text_[begin]);
  if (first == Kind::kSpace || first == Kind::kPunctuation || first == Kind::kMark) return begin;
  const bool stands_alone = first == Kind::kUnspaced || first == Kind::kEmoji;
  Kind last = first;
  int end = begin + 1;
  for (; end < text_.size; ++end) {
    const char32_t code = text_[end];
    const Kind kind = kind_of(code), next = kind_of(text_.peek(end + 1));
    if (kind == Kind::kMark) continue;
    bool joins = is_alphanumeric(kind) || kind == Kind::kSign;
    if (stands_alone) {
      const bool ends_flag = end == begin + 1 && is_flag_half(text_[begin]) && is_flag_half(code);
      joins = kind == Kind::kEmoji && (text_[end - 1] == U'\u200d' || ends_flag);
    } else if (kind == Kind::kPunctuation) {
      // A full-width comma between digits divides a list.
      const bool in_number =
          (code == '.' || code == ',' || code == ':') && last == Kind::kDigit && next == Kind::kDigit;
      joins = in_number || (fold_to_one(code) == '\'' && is_alphanumeric(last) && is_alphanumeric(next));
    }
    if (!joins) break;
    last = kind;
  }
  return end;
}

Range Words::touching(Range characters) const {
  const int *first = edges_.data(), *last = first + 2 * size_;
  const int* begin = first;  // the first edge after characters.begin, found with no branch on the data
  auto count = last - first;
  for (; count > 1; count -= count / 2) begin += begin[count / 2 - 1] <= characters.begin ? count / 2 : 0;
  if (count) begin += *begin <= characters.begin;
  // Entities are short, so their end is close by.
  auto end = begin;
  for (int steps = 0; end != last && *end < characters.end; ++end) {
    if (++steps == 16) end = std::lower_bound(end, last, characters.end) - 1;
  }
  return {static_cast<int>(begin - first) / 2, static_cast<int>(end - first + 1) / 2};
}

void Words::spell(int word, std::string& out) const {
  const Range range = (*this)[word];
  if (splitting_ != Splitting::kVerbatim) return text_.fold(range, [&](char32_t code, int) { append_utf8(out, code); });
  for (int at = range.begin; at < range.end; ++at) append_utf8(out, text_[at]);
}

void Words::letters(Range characters, std::vector<Key>& out) const {
  out.clear();
  const Range words = touching(characters);
  const auto clip = [&](Range range) {
    return Range{std::max(range.begin, characters.begin), std::min(range.end, characters.end)};
  };
  if (words.empty()) return;
  if (splitting_ == Splitting::kVerbatim) {
    const Range range = clip(this->characters(words));
    for (int at = range.begin; at < range.end; ++at) out.push_back(text_[at]);
    return;
  }
  const auto is_unspaced = [&](int word) { return kind_of(text_[(*this)[word].begin]) == Kind::kUnspaced; };
  for (int word = words.begin; word < words.end; ++word) {
    if (word > words.begin && !is_unspaced(word) && !is_unspaced(word - 1)) out.push_back(' ');
    text_.fold(clip((*this)[word]), [&](char32_t code, int) { out.push_back(code); });
  }
}

}  // namespace arnlu::align
