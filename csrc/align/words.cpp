#include "align/words.h"

#include <bit>
#include <cstring>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace arnlu::align {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr int kPadding = 96;  // spaces after the text, so that whole vectors can be read past its end

template <class T>
T read(const char* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

Key mix(std::uint64_t a, std::uint64_t b) {
  const auto product = static_cast<unsigned __int128>(a ^ 0x9e3779b97f4a7c15) * (b ^ 0xbb67ae8584caa73b);
  return static_cast<Key>(product) ^ static_cast<Key>(product >> 64);
}

// Reads up to 16 bytes past the word. Most words take no branch here, whatever their length.
inline Key hash_padded(const char* word, int length) {
  static constexpr signed char kKeep[32] = {-1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1};
  Key seed = static_cast<Key>(length) << 56;
  for (; length > 16; word += 16, length -= 16) seed = mix(read<Key>(word), read<Key>(word + 8) ^ seed);
  const char* keep = reinterpret_cast<const char*>(kKeep) + 16 - length;
  return mix(read<Key>(word) & read<Key>(keep), (read<Key>(word + 8) & read<Key>(keep + 8)) ^ seed);
}

Key hash_and_pad(std::string& word) {
  const int length = static_cast<int>(word.size());
  word.append(16, ' ');
  return hash_padded(word.data(), length);
}

using Bytes = signed char __attribute__((vector_size(16)));

Bytes between(Bytes bytes, signed char low, signed char high) { return (bytes >= low) & (bytes <= high); }
Bytes alphanumeric(Bytes bytes) { return between(bytes | 0x20, 'a', 'z') | between(bytes, '0', '9'); }

std::uint64_t to_bits(Bytes flags) {
#ifdef __SSE2__
  return static_cast<unsigned>(_mm_movemask_epi8(reinterpret_cast<__m128i>(flags)));
#else
  std::uint64_t bits = 0;
  for (int i = 0; i < 16; ++i) bits |= static_cast<std::uint64_t>(flags[i] & 1) << i;
  return bits;
#endif
}

// A bit for each of 16 characters that is part of a word.
std::uint64_t word_bits(const char* at, Splitting splitting) {
  const auto here = read<Bytes>(at);
  if (splitting == Splitting::kVerbatim) return to_bits(~(between(here, 9, 13) | between(here, 28, 32)));
  const auto before = read<Bytes>(at - 1), after = read<Bytes>(at + 1);
  const Bytes sign = between(here, '$', '&') | (here == '+') | (here == '@');
  const Bytes clitic = (here == '\'') & alphanumeric(before) & alphanumeric(after);
  const Bytes in_number =
      ((here == '.') | (here == ',') | (here == ':')) & between(before, '0', '9') & between(after, '0', '9');
  return to_bits(alphanumeric(here) | sign | clitic | in_number);
}

void lower_case(char* at) {
  auto bytes = read<Bytes>(at);
  bytes |= between(bytes, 'A', 'Z') & 0x20;
  std::memcpy(at, &bytes, sizeof bytes);
}

template <class Buffer>
void grow(Buffer& buffer, std::size_t size) {
  if (buffer.size() < size) buffer.resize(size);
}

bool is_alphanumeric(Kind kind) { return kind == Kind::kLetter || kind == Kind::kDigit; }
bool is_flag_half(char32_t code) { return code >= 0x1F1E6 && code <= 0x1F1FF; }

char32_t folded(char32_t code) {
  char32_t only = 0;
  fold(code, [&](char32_t part) { only = only ? U' ' : part; });
  return only;
}

}  // namespace

Key key_of(std::string_view utf8) {
  std::string word(utf8);
  return hash_and_pad(word);
}

void Words::split(const Text& text, Splitting splitting) {
  text_ = text;
  splitting_ = splitting;
  text.ascii ? split_ascii() : split_unicode();
}

// The same words as split_unicode finds, 64 characters at a time.
void Words::split_ascii() {
  const int length = text_.size;
  grow(bytes_, 1 + length + kPadding);
  char* const bytes = bytes_.data() + 1;
  bytes[-1] = ' ';
  std::copy_n(static_cast<const char*>(text_.data), length, bytes);
  std::memset(bytes + length, ' ', kPadding);

  std::size_t count = 0;
  std::uint64_t open = 0;
  for (int base = 0; base <= length; base += 64) {
    std::uint64_t inside = 0;
    for (int part = 0; part < 64; part += 16) inside |= word_bits(bytes + base + part, splitting_) << part;
    std::uint64_t changes = inside ^ (inside << 1 | open);
    open = inside >> 63;
    grow(edges_, count + 64);
    int* const first = edges_.data();
    int* edge = first + count;
    for (; changes; changes &= changes - 1) *edge++ = base + std::countr_zero(changes);
    count = edge - first;
  }
  if (splitting_ == Splitting::kNormalised) {
    for (int at = 0; at < length; at += 16) lower_case(bytes + at);
  }
  size_ = static_cast<int>(count / 2);
  grow(keys_, size_);
  for (int word = 0; word < size_; ++word) keys_[word] = hash_padded(bytes + (*this)[word].begin, (*this)[word].size());
}

void Words::split_unicode() {
  edges_.clear();
  keys_.clear();
  for (int begin = 0; begin < text_.size;) {
    int end = begin;
    if (splitting_ == Splitting::kNormalised) {
      end = normalised_word_end(begin);
    } else {
      while (end < text_.size && kind_of(text_[end]) != Kind::kSpace) ++end;
    }
    if (end > begin) {
      edges_.insert(edges_.end(), {begin, end});
      bytes_.clear();
      spell(static_cast<int>(keys_.size()), bytes_);
      keys_.push_back(hash_and_pad(bytes_));
    }
    begin = std::max(end, begin + 1);
  }
  size_ = static_cast<int>(keys_.size());
}

// `begin` itself if no word starts there.
int Words::normalised_word_end(int begin) const {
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
      const bool in_number = (code == '.' || code == ',' || code == ':') && last == Kind::kDigit && next == Kind::kDigit;
      joins = in_number || (folded(code) == '\'' && is_alphanumeric(last) && is_alphanumeric(next));
    }
    if (!joins) break;
    last = kind;
  }
  return end;
}

Range Words::touching(Range characters) const {
  const int *first = edges_.data(), *last = first + 2 * size_;
  const auto begin = std::upper_bound(first, last, characters.begin);
  // Entities are short, so their end is close by.
  auto end = begin;
  for (int steps = 0; end != last && *end < characters.end; ++end) {
    if (++steps == 16) end = std::lower_bound(end, last, characters.end) - 1;
  }
  return {static_cast<int>(begin - first) / 2, static_cast<int>(end - first + 1) / 2};
}

void Words::spell(int word, std::string& out) const {
  const Range range = (*this)[word];
  if (splitting_ == Splitting::kNormalised) return text_.fold(range, [&](char32_t code, int) { append_utf8(out, code); });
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
