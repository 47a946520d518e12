#include "values/gram_index.h"

#include <bit>
#include <cmath>
#include <numeric>
#include <utility>

#include "align/bytes.h"

namespace arnlu::values {
namespace {

using namespace align;

constexpr double kVotesPerNat = 4;
constexpr double kHandicap = 0.15;  // the share of its own n-grams that a reading must find to break even
constexpr int kMostVotes = 30000;   // which fits in 16 bits
constexpr std::size_t kBlock = 32;  // votes that are compared at once
constexpr std::int16_t kNoReading = std::numeric_limits<std::int16_t>::min();

// A consonant stands for all that differ from it only in voicing, or by as little. Zero for any other sound.
constexpr auto kConsonantGroup = [] {
  std::array<std::uint8_t, kClasses> groups{};
  const auto group = [&](std::initializer_list<int> sounds) {
    for (const int sound : sounds) groups[sound] = *sounds.begin();
  };
  group({kP, kB}), group({kT, kD, kTh}), group({kK, kG}), group({kF, kV}), group({kS, kZ}), group({kSh, kCh, kJ});
  group({kN, kM}), group({kL}), group({kR, kWeakR});
  return groups;
}();

// The last few items of a sequence.
struct Recent {
  std::uint64_t items = 0;
  int size = 0;

  void push(std::uint64_t item) { items = items << 16 | (item & 0xffff), ++size; }
  std::uint64_t last(int count) const { return items & ((std::uint64_t{1} << 16 * count) - 1); }
};

// A number of votes that about `count` readings exceed, judged by a sample.
std::int16_t first_bar(std::span<const std::int16_t> votes, std::size_t count, std::vector<std::int16_t>& sample) {
  constexpr std::size_t kStride = 29, kFewestAbove = 32;
  const std::size_t above = count / kStride;
  if (above < kFewestAbove || votes.size() < 2 * count) return kNoReading;
  sample.clear();
  for (std::size_t reading = 0; reading < votes.size(); reading += kStride) sample.push_back(votes[reading]);
  std::ranges::nth_element(sample, sample.begin() + above, std::greater{});
  return sample[above] - 1;
}

}  // namespace

// N-grams run across words, since a recogniser often divides them wrongly. Only those at a word's edge show the gap.
void GramIndex::grams_of(Symbols symbols, std::vector<std::uint32_t>& grams) const {
  enum Kind { kSounds, kConsonants, kWordStart, kWordEnd, kCharacters };
  grams.clear();
  const auto add = [&](Kind kind, std::uint64_t items) {
    grams.push_back((items * 8 + kind) * 0x9e3779b97f4a7c15 >> (64 - bucket_bits_));
  };
  Recent sounds, consonants, characters;
  int in_word = 0;
  const auto end_word = [&] {
    if (in_word) add(kWordEnd, sounds.last(std::min(in_word, 2)));
    in_word = 0;
  };
  for (const Symbol symbol : symbols) {
    if (symbol.sound == kWordGap || symbol.sound == kCharacter) end_word();
    if (symbol.sound == kCharacter) {  // the n-grams of its pinyin run on past it
      characters.push(symbol.letter);
      if (characters.size >= 2) add(kCharacters, characters.last(2));
      continue;
    }
    if (symbol.sound == kWordGap || symbol.sound == kSilent || symbol.sound == kSecondVowel) continue;
    const bool has_phone = symbol.sound != kUnknown && symbol.sound != kSyllable;
    const std::uint32_t phone = symbol.sound == kWeakR ? +kR : symbol.sound == kZ ? +kS : +symbol.sound;
    sounds.push(has_phone ? phone + 1 : +symbol.letter);
    if (++in_word == 2) add(kWordStart, sounds.last(2));
    if (symbol.sound == kSyllable) add(kCharacters, sounds.last(1));
    if (!has_phone && sounds.size >= 2) add(kCharacters, sounds.last(2));
    if (symbol.sound != kSyllable && sounds.size >= 3) add(kSounds, sounds.last(3));
    if (!has_phone) continue;
    const std::uint8_t group = kConsonantGroup[symbol.sound];
    if (group && consonants.last(1) != group) {
      consonants.push(group);
      if (consonants.size >= 3) add(kConsonants, consonants.last(3));
    }
  }
  end_word();
}

GramIndex::GramIndex(const Readings& readings)
    : bucket_bits_(std::clamp<int>(std::bit_width(readings.total_symbols()) + 2, 10, 19)) {
  const std::size_t buckets = std::size_t{1} << bucket_bits_;
  std::vector<std::uint32_t> grams;
  std::vector<int> last_reading;
  const auto for_each_posting = [&](const auto& use) {
    last_reading.assign(buckets, -1);
    for (int reading = 0; reading < readings.size(); ++reading) {
      grams_of(readings[reading], grams);
      for (const std::uint32_t gram : grams) {
        if (std::exchange(last_reading[gram], reading) != reading) use(gram, reading);
      }
    }
  };
  starts_.assign(buckets + 1, 0);
  for_each_posting([&](std::uint32_t gram, int) { ++starts_[gram + 1]; });
  weights_.resize(buckets);
  for (std::size_t gram = 0; gram < buckets; ++gram) {
    if (starts_[gram + 1]) weights_[gram] = kVotesPerNat * std::log(1.0 * readings.size() / starts_[gram + 1]);
  }
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());

  postings_.resize(starts_.back());
  std::vector<std::size_t> filled = starts_;
  std::vector<int> totals(readings.size());
  for_each_posting([&](std::uint32_t gram, int reading) {
    postings_[filled[gram]++] = reading;
    totals[reading] += weights_[gram];
  });
  handicaps_.assign((totals.size() + kBlock - 1) / kBlock * kBlock, kNoReading);
  by_letters_.reserve(totals.size());
  for (int reading = 0; reading < readings.size(); ++reading) {
    handicaps_[reading] = -std::min<int>(kHandicap * totals[reading], kMostVotes);
    by_letters_.emplace_back(hash_letters(readings[reading]), reading);
  }
  std::ranges::sort(by_letters_);
}

void GramIndex::shortlist(Symbols heard, int count, Ballot& ballot, std::vector<int>& out) const {
  auto& votes = ballot.votes;
  auto& grams = ballot.grams;
  auto& leaders = ballot.leaders;
  grams_of(heard, grams);
  std::ranges::sort(grams);
  grams.erase(std::ranges::unique(grams).begin(), grams.end());
  votes = handicaps_;
  int cast = 0;
  for (const std::uint32_t gram : grams) {
    const std::int16_t weight = weights_[gram];
    if ((cast += weight) > kMostVotes) break;
    if (!weight) continue;
    for (const int reading : std::span(postings_.data() + starts_[gram], postings_.data() + starts_[gram + 1]))
      votes[reading] += weight;
  }

  // One pass, with a bar that rises as leaders are found. Most blocks have nothing above it.
  std::int16_t bar = first_bar(votes, count, ballot.sample);
  const auto keep_best = [&] {
    std::ranges::nth_element(leaders, leaders.begin() + count - 1, std::greater{});
    leaders.resize(count);
    bar = leaders.back().first;
  };
  leaders.clear();
  for (std::size_t block = 0; block < votes.size(); block += kBlock) {
    std::int16_t most = kNoReading;
    for (const std::int16_t vote : std::span<const std::int16_t, kBlock>(&votes[block], kBlock))
      most = vote > most ? vote : most;
    if (most <= bar) continue;
    using Votes = std::int16_t __attribute__((vector_size(2 * sizeof(Bytes))));
    for (std::size_t first = block; first < block + kBlock; first += sizeof(Bytes)) {
      Votes some;
      std::memcpy(&some, &votes[first], sizeof some);
      for (auto bits = to_bits(__builtin_convertvector(some > bar, Bytes)); bits; bits &= bits - 1) {
        const std::size_t reading = first + std::countr_zero(bits);
        leaders.emplace_back(votes[reading], reading);
      }
    }
    if (std::ssize(leaders) >= 2 * count) keep_best();
  }
  if (std::ssize(leaders) > count + count / 4) keep_best();
  for (const auto& leader : leaders) out.push_back(leader.second);
}

void GramIndex::spelt_as(Key letters, std::vector<int>& out) const {
  auto found = std::ranges::lower_bound(by_letters_, std::pair(letters, 0));
  for (; found != by_letters_.end() && found->first == letters; ++found) out.push_back(found->second);
}

}  // namespace arnlu::values
