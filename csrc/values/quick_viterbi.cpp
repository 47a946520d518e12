#include "values/quick_viterbi.h"

#include <cmath>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace arnlu::values {
namespace {

using Block = QuickViterbi::Block;

constexpr double kStepsPerByteNat = 3;
constexpr std::uint8_t kTooDear = 255;

std::uint8_t to_cost(double log_prob) { return std::clamp(0.5 - kStepsPerByteNat * log_prob, 0.0, 1.0 * kTooDear); }

Block least(Block a, Block b) { return a < b ? a : b; }

#ifdef __SSE2__
Block saturating_add(Block a, Block b) { return Block(_mm_adds_epu8(__m128i(a), __m128i(b))); }

// The block that starts `kCells` earlier.
template <int kCells>
Block shifted(Block before, Block block) {
  return Block(_mm_slli_si128(__m128i(block), kCells) | _mm_srli_si128(__m128i(before), 16 - kCells));
}
#else
Block saturating_add(Block a, Block b) { return a + least(b, ~a); }

template <int kCells>
Block shifted(Block before, Block block) {
  Block result;
  for (int lane = 0; lane < 16; ++lane)
    result[lane] = lane < kCells ? before[16 - kCells + lane] : block[lane - kCells];
  return result;
}
#endif

}  // namespace

// Letters are compared by their low bytes, which tells apart those of one alphabet, and nearly all of the
// Chinese characters that share their pinyin, but not the syllables of a larger script.
bool QuickViterbi::suits(Symbols heard) {
  const auto is_syllable = [](Symbol symbol) { return symbol.sound == align::kSyllable; };
  return heard.size() < kLanes * kMostBlocks && std::ranges::none_of(heard, is_syllable);
}

QuickViterbi::QuickViterbi(const EditModel& model, Symbols heard) : size_(static_cast<int>(heard.size())) {
  const auto set = [](Row& row, int cell, std::uint8_t value) { row[cell / kLanes][cell % kLanes] = value; };
  for (Row* row : {&first_row_, &one_insertion_, &two_insertions_}) row->fill(Block{} + kTooDear);
  set(first_row_, 0, 0);
  double inserted = 0, previous = 0;
  for (int cell = 1; cell <= size_; ++cell) {
    const double insertion = model.log_prob(model.nothing(), heard[cell - 1].sound);
    set(letters_, cell, heard[cell - 1].letter);
    set(first_row_, cell, to_cost(inserted += insertion));
    set(one_insertion_, cell, to_cost(insertion));
    set(two_insertions_, cell, to_cost(previous + insertion));
    previous = insertion;
  }
  for (int said = 0; said < kClasses; ++said) {
    SaidClass& costs = classes_[said];
    costs.unchanged = model.log_prob(said, model.same_letter());
    costs.deletion = Block{} + to_cost(model.log_prob(said, model.nothing()) - costs.unchanged);
    costs.substitutions.fill(Block{} + kTooDear);
    for (int cell = 1; cell <= size_; ++cell)
      set(costs.substitutions, cell, to_cost(model.log_prob(said, heard[cell - 1].sound) - costs.unchanged));
  }
}

template <int kBlocks>
double QuickViterbi::align(Symbols said) const {
  const Block outside = Block{} + kTooDear;
  Row row = first_row_;
  float unchanged = 0;
  for (const Symbol symbol : said) {
    const SaidClass& costs = classes_[symbol.sound];
    unchanged += costs.unchanged;
    Block old_before = outside, paired_before = outside, inserted_before = outside;
    for (int block = 0; block < kBlocks; ++block) {
      const Block old = row[block];
      const Block differs = Block(letters_[block] != static_cast<std::uint8_t>(symbol.letter));
      const Block paired = least(saturating_add(shifted<1>(old_before, old), costs.substitutions[block] & differs),
                                 saturating_add(old, costs.deletion));
      const Block inserted = least(paired, saturating_add(shifted<1>(paired_before, paired), one_insertion_[block]));
      row[block] = least(inserted, saturating_add(shifted<2>(inserted_before, inserted), two_insertions_[block]));
      old_before = old;
      paired_before = paired;
      inserted_before = inserted;
    }
  }
  return unchanged - row[kBlocks - 1][size_ % kLanes] / kStepsPerByteNat;
}

double QuickViterbi::operator()(Symbols said) const {
  return size_ < kLanes ? align<1>(said) : size_ < 2 * kLanes ? align<2>(said) : align<3>(said);
}

}  // namespace arnlu::values
