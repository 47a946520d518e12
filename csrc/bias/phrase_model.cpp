#include "bias/phrase_model.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <stdexcept>

namespace arnlu::bias {

namespace {

using Path = PhraseModel::Path;

constexpr std::string_view kStartToken = "<s>", kEndToken = "</s>";
constexpr double kOutsideProb = 0.1;     // that a text does not begin as one of the domain's
constexpr double kSwitchingProb = 1e-4;  // that it leaves the domain at some word, or begins a phrase anew
// The share of words at which one of the entries with no class begins. A short list is not expected to fill as many,
// so each list shares the rate with some imaginary entries.
constexpr double kEntryRate = 0.04, kImaginaryEntries = 100;
constexpr double kListedShare = 0.5;     // of a class's values, if it has both entries and n-grams
constexpr double kGeneralEndProb = 0.1;  // that speech at large ends after a word
constexpr double kLeastBackoff = 1e-3;
constexpr double kLeastWeight = 1e-7;
constexpr double kLeastPathWeight = 1e-4;
constexpr std::size_t kMostPaths = 8, kMostKnown = 48;

bool is_word(std::string_view token) { return !token.starts_with('<'); }

void add(std::vector<Path>& paths, const Path& path) {
  for (Path& other : paths) {
    if (other.context == path.context && other.resume == path.resume) {
      other.weight += path.weight;
      return;
    }
  }
  paths.push_back(path);
}

void keep_heaviest(std::vector<Path>& paths, std::size_t count) {
  if (paths.size() <= count) return;
  std::ranges::nth_element(paths, paths.begin() + count, std::greater{}, &Path::weight);
  paths.resize(count);
}

}  // namespace

PhraseModel::PhraseModel(const std::vector<Ngram>& phrases, const std::vector<ValueClass>& classes,
                         const Entries& anywhere, std::shared_ptr<const GeneralWords> general)
    : general_(std::move(general)), contexts_(1) {
  std::vector<std::string> words;
  const auto note_words = [&](const std::vector<Ngram>& ngrams) {
    for (const Ngram& ngram : ngrams) {
      if (ngram.tokens.empty()) throw std::invalid_argument("an n-gram has no tokens");
      if (is_word(ngram.tokens.back())) words.push_back(ngram.tokens.back());
    }
  };
  const auto spell = [&](const Entries& entries) {
    Spelt spelt;
    for (const auto& [text, weight] : entries) {
      std::vector<std::string> said = words_in(text);
      words.insert(words.end(), said.begin(), said.end());
      if (!said.empty() && weight > 0) spelt.emplace_back(std::move(said), weight);
    }
    return spelt;
  };
  note_words(phrases);
  std::vector<Spelt> lists;
  for (const ValueClass& values : classes) {
    note_words(values.ngrams);
    lists.push_back(spell(values.entries));
  }
  const Spelt unlabelled = spell(anywhere);
  words_ = SortedWords(std::move(words));

  std::vector<std::vector<Start>> starts(classes.size());
  for (std::size_t index = 0; index < classes.size(); ++index) {
    const bool has_ngrams = !classes[index].ngrams.empty();
    const double listed_share = lists[index].empty() ? 0 : has_ngrams ? kListedShare : 1;
    if (listed_share) starts[index].push_back({add_entries(lists[index]), listed_share});
    if (has_ngrams) starts[index].push_back({add_ngrams(classes[index].ngrams, {}).start, 1 - listed_share});
  }
  if (!phrases.empty()) phrases_ = add_ngrams(phrases, starts);
  if (!unlabelled.empty()) anywhere_ = add_entries(unlabelled);
  entry_rate_ = kEntryRate * unlabelled.size() / (unlabelled.size() + kImaginaryEntries);
}

PhraseModel::Ends PhraseModel::add_ngrams(const std::vector<Ngram>& ngrams,
                                          std::span<const std::vector<Start>> classes) {
  using Tokens = std::vector<std::string>;
  struct History {
    int context;
    std::vector<const Ngram*> ngrams;
  };
  std::map<Tokens, History> histories{{Tokens{}, {}}};
  for (const Ngram& ngram : ngrams) {
    histories[Tokens(ngram.tokens.begin(), ngram.tokens.end() - 1)].ngrams.push_back(&ngram);
  }
  int next_context = static_cast<int>(contexts_.size());
  for (auto& [tokens, history] : histories) history.context = next_context++;
  const auto longest_history = [&](Tokens tokens) {
    auto found = histories.find(tokens);
    for (; found == histories.end(); found = histories.find(tokens)) tokens.erase(tokens.begin());
    return found->second.context;
  };

  for (const auto& [tokens, history] : histories) {
    Context context;
    context.arcs.begin = static_cast<int>(arcs_.size());
    context.calls.begin = static_cast<int>(calls_.size());
    if (!tokens.empty()) context.shorter = longest_history(Tokens(tokens.begin() + 1, tokens.end()));
    double left = 1;
    for (const Ngram* ngram : history.ngrams) {
      const std::string& token = ngram->tokens.back();
      left -= ngram->prob;
      if (token == kEndToken) {
        context.end_prob = static_cast<float>(ngram->prob);
      } else if (is_word(token)) {
        arcs_.push_back({words_.find(token, true).begin, longest_history(ngram->tokens), ngram->prob});
      } else {
        const std::size_t index = std::stoul(token.substr(1));
        if (index >= classes.size()) throw std::invalid_argument("an n-gram names a class that there is not");
        for (const Start& start : classes[index]) {
          calls_.push_back({start.context, longest_history(ngram->tokens), ngram->prob * start.share});
        }
      }
    }
    context.backoff = static_cast<float>(std::max(left, kLeastBackoff));
    context.arcs.end = static_cast<int>(arcs_.size());
    context.calls.end = static_cast<int>(calls_.size());
    std::ranges::sort(arcs_.begin() + context.arcs.begin, arcs_.end(), {}, &Arc::word);
    for (int arc = context.arcs.begin + 1; arc < context.arcs.end; ++arc) {
      arcs_[arc].cumulative += arcs_[arc - 1].cumulative;
    }
    contexts_.push_back(context);
  }
  return {longest_history({std::string(kStartToken)}), histories.at({}).context};
}

// A tree of the entries' words, made a level at a time so that each context's arcs lie together.
int PhraseModel::add_entries(const Spelt& spelt) {
  std::vector<std::pair<std::vector<int>, double>> entries;
  for (const auto& [words, weight] : spelt) {
    std::vector<int> ids;
    for (const std::string& word : words) ids.push_back(words_.find(word, true).begin);
    entries.emplace_back(std::move(ids), weight);
  }
  std::ranges::sort(entries);

  struct Branch {
    std::size_t begin, end, depth;
  };
  const int root = static_cast<int>(contexts_.size());
  std::vector<Branch> branches{{0, entries.size(), 0}};
  for (std::size_t index = 0; index < branches.size(); ++index) {
    const auto [begin, end, depth] = branches[index];
    double total = 0, ending = 0, cumulative = 0;
    for (std::size_t entry = begin; entry < end; ++entry) total += entries[entry].second;
    Context context;
    context.arcs.begin = static_cast<int>(arcs_.size());
    std::size_t entry = begin;
    for (; entry < end && entries[entry].first.size() == depth; ++entry) ending += entries[entry].second;
    while (entry < end) {
      const std::size_t first = entry;
      const int word = entries[first].first[depth];
      for (; entry < end && entries[entry].first[depth] == word; ++entry) cumulative += entries[entry].second;
      arcs_.push_back({word, root + static_cast<int>(branches.size()), cumulative / total});
      branches.push_back({first, entry, depth + 1});
    }
    context.arcs.end = static_cast<int>(arcs_.size());
    context.end_prob = static_cast<float>(ending / total);
    contexts_.push_back(context);
  }
  return root;
}

PhraseModel::Word PhraseModel::look_up(std::string_view word, bool is_whole) const {
  const Range ids = words_.find(word, is_whole);
  return {ids, ids.empty() ? 0 : 1 / general_->prob(word, is_whole)};
}

PhraseModel::Frontier PhraseModel::start() const {
  if (phrases_.start == kNone) return opened({{kOutside, kNone, 1}}, 0);
  Frontier frontier = opened({{kOutside, kNone, kOutsideProb}, {phrases_.start, kNone, 1 - kOutsideProb}}, 0);
  frontier.end_ratio = kOutsideProb;  // no phrase is empty
  return frontier;
}

PhraseModel::Frontier PhraseModel::after(const Frontier& frontier, const Word& word) const {
  std::vector<Path> paths = frontier.unknown;
  double total = frontier.unknown_weight;
  for (const Path& path : word.ids.empty() ? std::span<const Path>() : frontier.known) {
    double prob = 0;
    for (const Arc& arc : arcs_of(path.context, word.ids, prob)) {
      add(paths, {arc.next, path.resume, path.weight * prob * word.scale});
      total += path.weight * prob * word.scale;
    }
  }
  for (Path& path : paths) path.weight /= total;
  std::erase_if(paths, [](const Path& path) { return path.weight < kLeastPathWeight; });
  keep_heaviest(paths, kMostPaths);
  return opened(std::move(paths), frontier.log_ratio + std::log(total));
}

double PhraseModel::look_ahead(const Frontier& frontier, const Word& beginning) const {
  double known = 0;
  for (const Path& path : beginning.ids.empty() ? std::span<const Path>() : frontier.known) {
    double prob = 0;
    arcs_of(path.context, beginning.ids, prob);
    known += path.weight * prob;
  }
  return frontier.log_ratio + std::log(frontier.unknown_weight + known * beginning.scale);
}

// From the paths that the last word took, whose weights add up to 1, to all that the next may take.
PhraseModel::Frontier PhraseModel::opened(std::vector<Path> paths, double log_ratio) const {
  Frontier frontier;
  frontier.log_ratio = log_ratio;
  frontier.end_ratio = 0;
  for (const Path& path : paths) follow(path, true, frontier);
  follow({kOutside, kNone, kSwitchingProb}, true, frontier);
  if (phrases_.start != kNone) follow({phrases_.start, kNone, kSwitchingProb}, false, frontier);
  keep_heaviest(frontier.known, kMostKnown);
  for (const Path& path : frontier.unknown) frontier.unknown_weight += path.weight;
  return frontier;
}

// Adds what a path leads to without a word: shorter histories, the beginnings of values, and what follows a value.
void PhraseModel::follow(Path path, bool may_end, Frontier& frontier) const {
  const bool is_value = path.resume != kNone;
  if (!is_value && anywhere_ != kNone) {
    const int resume = path.context == kOutside ? kOutside : phrases_.root;
    add(frontier.known, {anywhere_, resume, path.weight * entry_rate_});
  }
  if (path.context == kOutside) {
    add(frontier.unknown, path);
    frontier.end_ratio += path.weight;
    return;
  }
  double ending = 0;
  while (path.weight >= kLeastWeight) {
    const Context& context = contexts_[path.context];
    if (!context.arcs.empty()) add(frontier.known, path);
    ending += path.weight * context.end_prob;
    for (int index = context.calls.begin; index < context.calls.end; ++index) {
      const Call& call = calls_[index];
      if (path.weight * call.prob < kLeastPathWeight) continue;
      follow({call.start, call.resume, path.weight * call.prob}, false, frontier);
    }
    path.weight *= context.backoff;
    if (context.shorter == kNone) {
      if (path.weight >= kLeastWeight) add(frontier.unknown, path);
      break;
    }
    path.context = context.shorter;
  }
  if (!may_end || !ending) return;
  if (is_value) {
    follow({path.resume, kNone, ending}, true, frontier);
  } else {
    frontier.end_ratio += ending / kGeneralEndProb;
  }
}

// Those of some words, with the sum of their probabilities.
std::span<const PhraseModel::Arc> PhraseModel::arcs_of(int context, Range ids, double& prob) const {
  const Range range = contexts_[context].arcs;
  const Arc *begin = arcs_.data() + range.begin, *end = arcs_.data() + range.end;
  const Arc* first = std::ranges::lower_bound(begin, end, ids.begin, {}, &Arc::word);
  if (first == end || first->word >= ids.end) return {};
  const Arc* last = std::ranges::lower_bound(first, end, ids.end, {}, &Arc::word);
  prob = last[-1].cumulative - (first == begin ? 0 : first[-1].cumulative);
  return {first, last};
}

}  // namespace arnlu::bias
