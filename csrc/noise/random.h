// Seeded draws that are the same with every compiler, which those of <random> are not.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

namespace arnlu::noise {

class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  // A separate stream for one row or word, so that a change to one moves no draw of another.
  Random split(std::uint64_t part) const { return Random(Random(state_ + 0xbb67ae8584caa73b * (part + 1)).bits()); }

  double uniform() { return static_cast<double>(bits() >> 11) * 0x1p-53; }
  int below(int bound) { return static_cast<int>(uniform() * bound); }

 private:
  std::uint64_t bits() {
    std::uint64_t x = state_ += 0x9e3779b97f4a7c15;
    x = (x ^ x >> 31) * 0x6a09e667f3bcc909;
    x = (x ^ x >> 29) * 0x3c6ef372fe94f82b;
    return x ^ x >> 32;
  }

  std::uint64_t state_;
};

// Phrases to draw from by weight.
class Choices {
 public:
  void add(std::u32string phrase, double weight) {
    phrases_.push_back(std::move(phrase));
    bounds_.push_back(total() + weight);
  }
  double total() const { return bounds_.empty() ? 0 : bounds_.back(); }
  bool empty() const { return bounds_.empty(); }
  const std::u32string& draw(Random& random) const {
    return phrases_[std::upper_bound(bounds_.begin(), bounds_.end() - 1, random.uniform() * total()) - bounds_.begin()];
  }

 private:
  std::vector<std::u32string> phrases_;
  std::vector<double> bounds_;
};

}  // namespace arnlu::noise
