#include "values/batch_viterbi.h"

#include <array>
#include <numeric>

namespace arnlu::values {
namespace {

// Log probabilities are multiples of 1 / kStepsPerNat, which floats add exactly down to -65,536.
using Floats = float __attribute__((vector_size(16)));
constexpr std::size_t kWidth = 4, kVectors = 2, kLanes = kWidth * kVectors;
using Lanes = std::array<Floats, kVectors>;

Floats most(Floats a, Floats b) { return a > b ? a : b; }

template <class Value>
Lanes of_each_lane(const Value& value) {
  return {Floats{value(0), value(1), value(2), value(3)}, Floats{value(4), value(5), value(6), value(7)}};
}

// One symbol of what was heard, and each lane's best alignment that ends with it.
struct Column {
  Lanes log_probs{};
  Floats insertion{}, letter{};
  int sound = 0;
};

class Aligner {
 public:
  Aligner(const EditModel& model, Symbols heard) : model_(model), columns_(heard.size() + 1) {
    for (std::size_t at = 0; at < heard.size(); ++at) {
      Column& column = columns_[at + 1];
      column.sound = heard[at].sound;
      column.insertion += model.log_probs(model.nothing())[column.sound];
      column.letter += static_cast<float>(heard[at].letter);
      if (std::ranges::find(sounds_, column.sound) == sounds_.end()) sounds_.push_back(column.sound);
    }
  }

  void restart() {
    Floats inserted{};
    for (Column& column : columns_) column.log_probs.fill(inserted += column.insertion);
  }

  // Each lane says one more symbol.
  void advance(const std::array<Symbol, kLanes>& said) {
    std::array<const float*, kLanes> edits;
    for (std::size_t lane = 0; lane < kLanes; ++lane) edits[lane] = model_.log_probs(said[lane].sound);
    const auto edit = [&](int outcome) { return of_each_lane([&](int lane) { return edits[lane][outcome]; }); };
    const Lanes letters = of_each_lane([&](int lane) { return static_cast<float>(said[lane].letter); });
    const Lanes deletion = edit(model_.nothing()), same_letter = edit(model_.same_letter());
    std::array<Lanes, kClasses> substitutions;
    for (const int sound : sounds_) substitutions[sound] = edit(sound);

    Lanes diagonal = columns_[0].log_probs, left;
    for (std::size_t part = 0; part < kVectors; ++part) left[part] = columns_[0].log_probs[part] += deletion[part];
    for (Column& column : std::span(columns_).subspan(1)) {
      for (std::size_t part = 0; part < kVectors; ++part) {
        const Floats above = column.log_probs[part], substitution = substitutions[column.sound][part];
        const Floats paired = diagonal[part] + (letters[part] == column.letter ? same_letter[part] : substitution);
        left[part] = most(most(paired, above + deletion[part]), left[part] + column.insertion);
        column.log_probs[part] = left[part];
        diagonal[part] = above;
      }
    }
  }

  double log_prob(std::size_t lane) const { return columns_.back().log_probs[lane / kWidth][lane % kWidth]; }

 private:
  const EditModel& model_;
  std::vector<Column> columns_;  // the first is for nothing heard yet
  std::vector<int> sounds_;      // that were heard, each once
};

}  // namespace

std::vector<double> batch_viterbi(const EditModel& model, std::span<const Symbols> said, Symbols heard) {
  std::vector<std::size_t> order(said.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t index) { return said[index].size(); });
  std::vector<double> log_probs(said.size());
  Aligner aligner(model, heard);
  for (std::size_t first = 0; first < order.size(); first += kLanes) {
    const auto group = std::span(order).subspan(first, std::min(kLanes, order.size() - first));
    std::array<Symbol, kLanes> symbols{};  // a lane that has finished goes on with its last, to no effect
    aligner.restart();
    for (std::size_t lane = 0, at = 0; lane < group.size(); ++lane) {
      for (; at < said[group[lane]].size(); ++at) {
        for (std::size_t live = lane; live < group.size(); ++live) symbols[live] = said[group[live]][at];
        aligner.advance(symbols);
      }
      log_probs[group[lane]] = aligner.log_prob(lane);
    }
  }
  return log_probs;
}

}  // namespace arnlu::values
