#include "noise/lexicon.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace arnlu::noise {
namespace {

using namespace align;

// Costs are negative log weights. An edit is priced as the aligner prices it, on a scale where a consonant is 10.
constexpr float kEditScale = 0.4f, kRarityScale = 0.55f;
constexpr int kDearestConfusion = 9;
constexpr std::size_t kKept = 12, kLongestWord = 24, kMostCached = 100'000;

void add_arpabet(std::string_view name, Phones& out) {
  // clang-format off
  static const auto table = [] {
    std::array<Phones, 26 * 27> phones;
    const std::pair<std::string_view, Phones> known[] = {
        {"AA", {kA}}, {"AE", {kA}}, {"AH", {kE}}, {"AO", {kO}}, {"AW", {kA, kU}}, {"AY", {kA, kI}}, {"EH", {kE}},
        {"ER", {kE, kR}}, {"EY", {kE, kI}}, {"IH", {kI}}, {"IY", {kI}}, {"OW", {kO}}, {"OY", {kO, kI}}, {"UH", {kU}},
        {"UW", {kU}}, {"B", {kB}}, {"CH", {kCh}}, {"D", {kD}}, {"DH", {kTh}}, {"F", {kF}}, {"G", {kG}}, {"HH", {kH}},
        {"JH", {kJ}}, {"K", {kK}}, {"L", {kL}}, {"M", {kM}}, {"N", {kN}}, {"NG", {kN}}, {"P", {kP}}, {"R", {kR}},
        {"S", {kS}}, {"SH", {kSh}}, {"T", {kT}}, {"TH", {kTh}}, {"V", {kV}}, {"W", {kW}}, {"Y", {kY}}, {"Z", {kZ}},
        {"ZH", {kSh}}};
    for (const auto& [key, sounds] : known) phones[(key[0] - 'A') * 27 + (key.size() > 1 ? key[1] - 'A' : 26)] = sounds;
    return phones;
  }();
  // clang-format on
  const auto letter = [&](std::size_t at) {
    return at < name.size() && name[at] - 'A' + 0u < 26 ? name[at] - 'A' : 26;
  };
  if (letter(0) < 26) out += table[letter(0) * 27 + letter(1)];
}

// A Chinese character is taken only for another, since the others are written with spaces.
int root_of(const Words& words, int word) { return kind_of(words.text()[words[word].begin]) == Kind::kUnspaced; }

template <class Item>
void keep_cheapest(std::vector<Item>& items) {
  std::stable_sort(items.begin(), items.end(), [](const Item& a, const Item& b) { return a.cost < b.cost; });
  if (items.size() > kKept) items.resize(kKept);
}

}  // namespace

int gap_cost(int phone, bool at_end) {
  if (phone <= kU) return 6;
  const bool is_ending = at_end && (phone == kS || phone == kZ || phone == kT || phone == kD);
  return is_ending || phone == kW || phone == kY || phone == kH || phone == kR ? 5 : 10;
}

// The words that match the phones from `start` on, within a few edits. With more than one, or if `whole`, a word must
// match them all.
class Lexicon::Search {
 public:
  Search(const Lexicon& lexicon, int root, const Phones& phones, int start, int edits, bool whole)
      : lexicon_(lexicon),
        phones_(phones),
        size_(static_cast<int>(phones.size())),
        fewest_spare_(whole ? edits + 1 : edits - 1),
        ending_at(phones.size() + 1) {
    walk(root, start, 0, edits);
    for (auto& matches : ending_at) keep_cheapest(matches);
  }

 private:
  void walk(int node, int at, int cost, int edits) {
    const Node& here = lexicon_.nodes_[node];
    for (int entry = at == size_ || edits >= fewest_spare_ ? here.entry : 0; entry;
         entry = lexicon_.entries_[entry].next)
      note({at, entry, kEditScale * cost + lexicon_.entries_[entry].cost});
    const int said = at < size_ ? phones_[at] : -1;
    if (said >= 0 && here.children[said]) walk(here.children[said], at + 1, cost, edits);
    if (!edits) return;
    if (said >= 0) walk(node, at + 1, cost + gap_cost(said, at + 1 == size_), edits - 1);
    for (int heard = 0; heard < kSilent; ++heard) {
      const int child = here.children[heard];
      if (!child) continue;
      if (said >= 0 && heard != said && kConfusion[said][heard] <= kDearestConfusion)
        walk(child, at + 1, cost + std::max<int>(kConfusion[said][heard], 3), edits - 1);
      if (const int added = gap_cost(heard, said < 0); added < 10 || at == 0) walk(child, at, cost + added, edits - 1);
    }
  }

  void note(const Match& match) {
    auto& matches = ending_at[match.end];
    const auto same = std::find_if(matches.begin(), matches.end(), [&](auto& m) { return m.entry == match.entry; });
    if (same != matches.end()) {
      same->cost = std::min(same->cost, match.cost);
      return;
    }
    matches.push_back(match);
    if (matches.size() > 3 * kKept) keep_cheapest(matches);
  }

  const Lexicon& lexicon_;
  const Phones& phones_;
  const int size_, fewest_spare_;

 public:
  std::vector<std::vector<Match>> ending_at;
};

Lexicon::Lexicon(std::string dictionary, const std::vector<std::pair<std::u32string, double>>& vocabulary,
                 Language language)
    : dictionary_(std::move(dictionary)), language_(language) {
  entries_.reserve(vocabulary.size() + 1);
  nodes_.reserve(3 * vocabulary.size());
  Words words;
  for (const auto& [word, frequency] : vocabulary) {
    words.split(view(word), Splitting::kNormalised);
    const Phones phones = words.size() == 1 ? pronounce(words, 0) : "";
    if (phones.empty()) continue;
    int node = root_of(words, 0);
    for (const char phone : phones) {
      if (!nodes_[node].children[phone]) {
        nodes_[node].children[phone] = static_cast<int>(nodes_.size());
        nodes_.emplace_back();
      }
      node = nodes_[node].children[phone];
    }
    entries_.push_back(
        {word, words.key(0), -kRarityScale * static_cast<float>(std::log(frequency)), nodes_[node].entry});
    nodes_[node].entry = static_cast<int>(entries_.size()) - 1;
  }
}

Phones Lexicon::pronounce(const Words& words, int word) const {
  Phones phones;
  if (const std::string_view arpabet = dictionary_.arpabet(words.key(word)); !arpabet.empty()) {
    for (std::size_t at = 0; at != arpabet.npos; at = arpabet.find(' ', at + 1))
      add_arpabet(arpabet.substr(at + (at > 0)), phones);
    return phones;
  }
  if (words[word].size() > static_cast<int>(kLongestWord)) return {};
  std::vector<Sound> letters;
  words.text().fold(words[word], [&](char32_t code, int) {
    if (code != '\'') letters.push_back({code, {}});
  });
  if (std::vector<Sound> pinyin; letters.size() == 1 && sound_out_character(letters[0], language_, pinyin)) {
    letters.assign(pinyin.begin(), pinyin.end() - 1);
  } else {
    sound_out(letters, language_);
  }
  for (const Sound& sound : letters) {
    if (sound.phone > kSilent) return {};
    if (sound.weight > 1) phones += sound.phone == kX ? Phones{kK, kS} : Phones{static_cast<char>(sound.phone)};
  }
  return phones;
}

const std::array<Choices, kMostParts>& Lexicon::alikes(const Words& words, int word) {
  if (alikes_.size() > kMostCached) alikes_.clear();
  const auto [cached, is_new] = alikes_.try_emplace(words.key(word));
  if (!is_new) return cached->second;

  struct Phrase {
    std::array<int, kMostParts> entries;
    float cost;
  };
  const Phones phones = pronounce(words, word);
  const int size = static_cast<int>(phones.size());
  if (!size) return cached->second;
  // The cheapest phrases of each length that cover the phones up to each point.
  std::vector<std::array<std::vector<Phrase>, kMostParts + 1>> phrases(size + 1);
  phrases[0][0].push_back({});
  const int root = root_of(words, word);
  const bool is_whole = size < 5 || root;
  for (int start = 0; start < (is_whole ? 1 : size); ++start) {
    for (auto& some : phrases[start]) keep_cheapest(some);
    const Search search(*this, root, phones, start, start == 0 && size > 2 ? 2 : 1, is_whole);
    for (int parts = 0; parts < kMostParts && (!parts || size >= 2 * parts + 3); ++parts) {
      for (int end = start + 1; end <= size; ++end) {
        const auto& before = phrases[start][parts];
        for (std::size_t rank = 0; rank < before.size(); ++rank) {
          // Only the best beginnings are tried with the worse endings.
          const auto& matches = search.ending_at[end];
          for (std::size_t i = 0; i < std::min(matches.size(), kKept / (rank + 1)); ++i) {
            if (entries_[matches[i].entry].key == words.key(word)) continue;
            Phrase& longer = phrases[end][parts + 1].emplace_back(before[rank]);
            longer.entries[parts] = matches[i].entry;
            longer.cost += matches[i].cost;
          }
        }
      }
    }
  }
  // Other languages have long compounds and few listed words. The nearest phrase will do, even one that stops short.
  const auto has_phrases = [](const auto& some) { return !some.empty(); };
  int covered = size;
  while (!english() && covered > 1 && std::ranges::none_of(phrases[covered], has_phrases)) --covered;
  for (int parts = 1; parts <= kMostParts; ++parts) {
    keep_cheapest(phrases[covered][parts]);
    for (const Phrase& phrase : phrases[covered][parts]) {
      std::u32string text = entries_[phrase.entries[0]].word;
      for (int part = 1; part < parts; ++part) text += U' ' + entries_[phrase.entries[part]].word;
      cached->second[parts - 1].add(std::move(text), std::exp(-phrase.cost));
    }
  }
  for (int parts = kMostParts - 1; !english() && parts > 0; --parts) {
    if (cached->second[parts - 1].empty()) cached->second[parts - 1] = cached->second[parts];
  }
  return cached->second;
}

const Choices& Lexicon::merged(const Words& words, int word) {
  if (merged_.size() > kMostCached) merged_.clear();
  const auto [cached, is_new] = merged_.try_emplace(std::rotl(words.key(word), 17) ^ words.key(word + 1));
  Choices& choices = cached->second;
  if (!is_new) return choices;
  const Phones first = pronounce(words, word), second = pronounce(words, word + 1), both = first + second;
  if (first.empty() || second.empty()) return choices;
  const Search search(*this, root_of(words, word), both, 0, 1, true);
  for (const Match& match : search.ending_at.back()) {
    const Entry& entry = entries_[match.entry];
    if (entry.key != words.key(word) && entry.key != words.key(word + 1))
      choices.add(entry.word, std::exp(-match.cost));
  }
  return choices;
}

}  // namespace arnlu::noise
