// Writes a changed copy of a text from left to right, and knows where each of its characters went.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "align/text.h"

namespace arnlu::noise {

using align::Range;

// Python's own case mappings, which the core has no tables for.
struct Casing {
  char32_t (*lower)(char32_t);
  char32_t (*upper)(char32_t);
};

class Rewriter {
 public:
  // `spans` are the entities. Characters that are never copied or replaced are lost.
  void begin(const align::Text& text, std::span<const Range> spans) {
    text_ = text;
    out_.clear();
    destinations_.assign(text.size, kLost);
    edges_before_.assign(text.size + 2, 0);
    for (const Range span : spans) {
      if (!span.empty()) edges_before_[span.begin + 1] = edges_before_[span.end + 1] = 1;
    }
    for (int at = 0; at <= text.size; ++at) edges_before_[at + 1] += edges_before_[at];
  }

  // Whether an entity starts or ends strictly inside `range`, which then must not be replaced as one.
  bool is_divided(Range range) const { return edges_before_[range.end] > edges_before_[range.begin + 1]; }

  void copy(Range range, char32_t (*change)(char32_t) = nullptr) {
    for (int at = range.begin; at < range.end; ++at) {
      destinations_[at] = {size(), size() + 1};
      out_ += change ? change(text_[at]) : text_[at];
    }
  }
  void replace(Range range, std::u32string_view words) {
    std::fill(destinations_.begin() + range.begin, destinations_.begin() + range.end,
              Range{size(), size() + static_cast<int>(words.size())});
    out_ += words;
  }
  void insert(std::u32string_view words) { out_ += words; }

  std::u32string& out() { return out_; }
  int size() const { return static_cast<int>(out_.size()); }

  // What became of a span. It is empty if none of its words is left.
  Range carry(Range span) const {
    const auto is_lost = [&](int at) { return destinations_[at].empty(); };
    const auto is_spare = [&](int at) { return is_lost(at) || align::kind_of(text_[at]) <= align::Kind::kPunctuation; };
    Range left = span;
    if (!left.empty() && is_lost(left.begin)) {
      while (!left.empty() && is_spare(left.begin)) ++left.begin;
    }
    if (!left.empty() && is_lost(left.end - 1)) {
      while (!left.empty() && is_spare(left.end - 1)) --left.end;
    }
    return left.empty() ? kLost : Range{destinations_[left.begin].begin, destinations_[left.end - 1].end};
  }

 private:
  static constexpr Range kLost{};

  align::Text text_;
  std::u32string out_;
  std::vector<Range> destinations_;
  std::vector<int> edges_before_;
};

}  // namespace arnlu::noise
