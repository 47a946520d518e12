#include "bias/vocabulary.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "align/speech.h"

namespace arnlu::bias {

using align::Kind;
using align::kind_of;

namespace {

constexpr double kUnknownShare = 0.02;    // of running words, which no list of frequencies has
constexpr double kNatsPerLetter = 2.2;    // of such a word
constexpr double kNatsPerIdeogram = 5.0;  // and of a character that is a word by itself
constexpr double kWordEndProb = 0.2;
constexpr double kLeastProb = 1e-10;  // or a long name would be worth any mishearing

double spelling_prob(std::string_view word, bool is_whole) {
  double nats = 0;
  for (const unsigned char byte : word) {
    if ((byte & 0xc0) != 0x80) nats += byte >= 0xe3 ? kNatsPerIdeogram : kNatsPerLetter;
  }
  return std::exp(-nats) * (is_whole ? kWordEndProb : 1);
}

}  // namespace

std::vector<std::string> said_words(std::u32string_view chunk) {
  thread_local align::Words words;
  thread_local align::Speech speech;
  const bool is_ascii = std::ranges::all_of(chunk, [](char32_t code) { return code < 0x80; });
  const std::string narrow(chunk.begin(), is_ascii ? chunk.end() : chunk.begin());
  const int size = static_cast<int>(chunk.size());
  words.split(is_ascii ? align::Text{narrow.data(), size, 1, true} : align::Text{chunk.data(), size, 4, false},
              align::Splitting::kNormalised);
  std::vector<std::string> spellings;
  for (const align::SaidWord& word : speech.read_exactly(words, {0, words.size()})) {
    if (!word.spelling.empty()) spellings.push_back(word.spelling);
  }
  return spellings;
}

bool starts_chunk(char32_t before, char32_t code) {
  const Kind kind = kind_of(code);
  return kind == Kind::kSpace || kind == Kind::kUnspaced || (kind_of(before) == Kind::kUnspaced && kind != Kind::kMark);
}

std::vector<std::string> words_in(std::u32string_view text) {
  std::vector<std::string> words;
  std::size_t start = 0;
  for (std::size_t end = 1; end <= text.size(); ++end) {
    if (end < text.size() && !starts_chunk(text[end - 1], text[end])) continue;
    for (std::string& word : said_words(text.substr(start, end - start))) words.push_back(std::move(word));
    start = end;
  }
  return words;
}

SortedWords::SortedWords(std::vector<std::string> words) : words_(std::move(words)) {
  std::ranges::sort(words_);
  words_.erase(std::unique(words_.begin(), words_.end()), words_.end());
  words_.shrink_to_fit();
}

Range SortedWords::find(std::string_view word, bool is_whole) const {
  const auto first = std::lower_bound(words_.begin(), words_.end(), word);
  auto last = first;
  if (first != words_.end() && first->starts_with(word)) {
    const auto begins_alike = [&](const std::string& other) { return other.starts_with(word); };
    last = is_whole ? first + (*first == word) : std::partition_point(first, words_.end(), begins_alike);
  }
  return {static_cast<int>(first - words_.begin()), static_cast<int>(last - words_.begin())};
}

GeneralWords::GeneralWords(const std::vector<std::pair<Codes, double>>& counts) {
  std::vector<std::string> spellings;
  std::vector<double> spelling_counts;
  for (const auto& [text, count] : counts) {
    for (std::string& word : words_in(text)) {
      spellings.push_back(std::move(word));
      spelling_counts.push_back(count);
    }
  }
  words_ = SortedWords(spellings);
  cumulative_.assign(words_.size() + 1, 0.0);
  const double total = std::reduce(spelling_counts.begin(), spelling_counts.end());
  for (std::size_t index = 0; index < spellings.size(); ++index) {
    cumulative_[words_.find(spellings[index], true).end] += spelling_counts[index] / total;
  }
  std::partial_sum(cumulative_.begin(), cumulative_.end(), cumulative_.begin());
}

double GeneralWords::prob(std::string_view word, bool is_whole) const {
  const Range range = words_.find(word, is_whole);
  const double unknown_share = words_.size() ? kUnknownShare : 1;
  const double known = cumulative_[range.end] - cumulative_[range.begin];
  return known + unknown_share * spelling_prob(word, is_whole) + kLeastProb;
}

}  // namespace arnlu::bias
