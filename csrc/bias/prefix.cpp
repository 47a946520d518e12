#include "bias/prefix.h"

#include <bit>
#include <cmath>
#include <numeric>

#include "bias/rough_sounds.h"

namespace arnlu::bias {

using align::Kind;
using align::kind_of;

namespace {

constexpr std::size_t kMostReadings = 1 << 17;
constexpr std::size_t kLongestChunk = 64;  // a longer one is cut, so that a piece never costs more
constexpr int kLongestChain = 64;          // of nodes that own the next, since freeing them is recursive
constexpr std::u32string_view kSentenceEnds = U".?!。？！";

std::uint64_t mixed(std::uint64_t key, std::uint64_t value) {
  key = (key ^ value) * 0x9e3779b97f4a7c15;
  return key ^ key >> 32;
}

bool is_apostrophe(char32_t code) { return code == U'\'' || code == U'’'; }

bool is_break(char32_t code) {
  const Kind kind = kind_of(code);
  return (kind == Kind::kSpace || kind == Kind::kPunctuation) && !is_apostrophe(code);
}

}  // namespace

const Scorer::Reading& Scorer::read(const Codes& chunk) {
  if (const auto found = readings_.find(chunk); found != readings_.end()) return found->second;
  if (readings_.size() == kMostReadings) readings_.clear();
  Reading reading;
  const std::vector<std::string> words = said_words(chunk);
  for (const std::string& word : words) {
    reading.whole.push_back(model.look_up(word, true));
    append_sounds(reading.sounds, word);
    reading.word_keys.push_back(std::hash<std::string>()(word));
  }
  reading.may_go_on = !words.empty() && !is_break(chunk.back());
  if (reading.may_go_on) reading.beginning = model.look_up(words.back(), false);
  return readings_[chunk] = std::move(reading);
}

Prefix::Prefix(const std::vector<std::shared_ptr<Scorer>>& scorers, double strength) : strength_(strength) {
  for (const auto& scorer : scorers) {
    cursors_.push_back({scorer, std::make_shared<Node>(Node{scorer->model.start(), {}})});
  }
}

Prefix Prefix::after(std::string_view utf8) const {
  Prefix next = *this;
  for (const unsigned char byte : utf8) {
    const int leading_ones = std::countl_one(byte);
    if (leading_ones == 1) {
      if (!next.missing_bytes_) continue;
      next.partial_ = next.partial_ << 6 | (byte & 0x3f);
      --next.missing_bytes_;
    } else {
      next.partial_ = byte & (0x7f >> leading_ones);
      next.missing_bytes_ = std::clamp(leading_ones - 1, 0, 3);
    }
    if (!next.missing_bytes_) next.append(std::min<char32_t>(next.partial_, 0x10ffff));
  }
  next.bonus_ = 0;
  for (const Cursor& cursor : next.cursors_) {
    const Scorer::Reading& reading = cursor.scorer->read(next.chunk_);
    const auto node = after_words(cursor, std::span(reading.whole).first(reading.whole.size() - reading.may_go_on));
    const PhraseModel& model = cursor.scorer->model;
    const double log_ratio =
        reading.may_go_on ? model.look_ahead(node->frontier, reading.beginning) : node->frontier.log_ratio;
    next.bonus_ += strength_ * cursor.scorer->weight * log_ratio;
  }
  return next;
}

double Prefix::final_bonus() const {
  double bonus = 0;
  for (const Cursor& cursor : cursors_) {
    const auto node = after_words(cursor, cursor.scorer->read(chunk_).whole);
    bonus += cursor.scorer->weight * (node->frontier.log_ratio + std::log(node->frontier.end_ratio));
  }
  return strength_ * bonus;
}

std::string Prefix::sounds() const {
  if (cursors_.empty()) return {};
  const std::string_view last = cursors_[0].scorer->read(chunk_).sounds;
  return std::string(sounds_).append(last.substr(!last.empty() && sounds_.ends_with(last[0])));
}

std::uint64_t Prefix::key() const {
  const bool ends_sentence = !chunk_.empty() && kSentenceEnds.find(chunk_.back()) != std::u32string_view::npos;
  return mixed(mixed(mixed(key_, last_break_), ends_sentence), missing_bytes_ ? partial_ + 1 : 0);
}

std::uint64_t Prefix::final_key() const {
  if (cursors_.empty()) return 0;
  const std::vector<std::uint64_t>& words = cursors_[0].scorer->read(chunk_).word_keys;
  return std::accumulate(words.begin(), words.end(), said_key_, mixed);
}

void Prefix::append(char32_t code) {
  const char32_t before = chunk_.empty() ? U' ' : chunk_.back();
  if (!chunk_.empty() && (starts_chunk(before, code) || chunk_.size() == kLongestChunk)) {
    for (Cursor& cursor : cursors_) cursor.node = after_words(cursor, cursor.scorer->read(chunk_).whole);
    sounds_ = sounds();
    said_key_ = final_key();
    chunk_.clear();
  }
  if (kind_of(code) != Kind::kSpace) chunk_ += code;

  if (is_break(code)) {
    const bool may_be_in_number = kind_of(code) != Kind::kSpace && (code == U'-' || align::is_digit(before));
    last_break_ = may_be_in_number ? code : U' ';
    return;
  }
  // A mark before a digit is part of the number: 3.5, 3:05, -5.
  if (last_break_ && (key_ || last_break_ != U' ')) key_ = mixed(key_, align::is_digit(code) ? last_break_ : U' ');
  last_break_ = 0;
  align::fold(code, [&](char32_t folded) { key_ = mixed(key_, folded); });
}

std::shared_ptr<Prefix::Node> Prefix::after_words(const Cursor& cursor, std::span<const PhraseModel::Word> words) {
  std::shared_ptr<Node> node = cursor.node;
  for (const PhraseModel::Word& word : words) {
    const int id = word.ids.empty() ? -1 : word.ids.begin;
    auto child = std::ranges::find(node->children, id, [](const auto& pair) { return pair.first; });
    if (child == node->children.end()) {
      Node next{cursor.scorer->model.after(node->frontier, word), {}, (node->depth + 1) % kLongestChain};
      if (!next.depth) {
        node = std::make_shared<Node>(std::move(next));
        continue;
      }
      child = node->children.emplace(child, id, std::make_shared<Node>(std::move(next)));
    }
    node = std::shared_ptr(child->second);
  }
  return node;
}

}  // namespace arnlu::bias
