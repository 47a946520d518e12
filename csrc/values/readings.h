// The symbols of many phrases, end to end.
#pragma once

#include "values/pronunciation.h"

namespace arnlu::values {

class Readings {
 public:
  void add(Symbols symbols) {
    symbols_.insert(symbols_.end(), symbols.begin(), symbols.end());
    starts_.push_back(symbols_.size());
    longest_ = std::max(longest_, static_cast<int>(symbols.size()));
  }

  int size() const { return static_cast<int>(starts_.size()) - 1; }
  Symbols operator[](int reading) const {
    return {symbols_.data() + starts_[reading], symbols_.data() + starts_[reading + 1]};
  }
  void prefetch(int reading) const { __builtin_prefetch(symbols_.data() + starts_[reading]); }
  std::size_t total_symbols() const { return symbols_.size(); }
  int longest() const { return longest_; }

 private:
  std::vector<Symbol> symbols_;
  std::vector<std::size_t> starts_{0};
  int longest_ = 0;
};

}  // namespace arnlu::values
