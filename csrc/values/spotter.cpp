// Catalogue::find: which stretches of a text stand for an entry.
//
// Each candidate is aligned with all stretches at once. The likely ones become arcs over the text's tokens, beside the
// tokens as ordinary speech, and the forward-backward algorithm gives each arc's posterior probability.
#include <bit>
#include <cmath>

#include "values/catalogue.h"

namespace arnlu::values {
namespace {

constexpr int kWindow = 32;  // symbols that vote for one shortlist. Windows overlap by half
constexpr int kShortlist = 48;
constexpr double kLogRare = -13;
constexpr double kPlausibilityPerStretch = 3.5;
constexpr double kPhonemeMargin = 3;  // the most, in log odds, that phonemes are expected to add to letters
constexpr double kNegligible = 0.1;   // an arc whose odds are below this share of the minimum score is left out

struct Arc {
  Match match;
  int entry;
  double log_odds;  // against ordinary speech
};

// Sets the scores. Arcs are in the order of their first characters.
void set_posteriors(std::span<Arc> arcs) {
  std::vector<int> nodes;  // the characters at which an arc begins or ends
  for (const Arc& arc : arcs) nodes.insert(nodes.end(), {arc.match.characters.begin, arc.match.characters.end});
  std::ranges::sort(nodes);
  nodes.erase(std::ranges::unique(nodes).begin(), nodes.end());
  const auto node_at = [&](int character) { return std::ranges::lower_bound(nodes, character) - nodes.begin(); };

  // Ordinary speech leads from each node to the next, at log odds of 0.
  std::vector<double> forward(nodes.size(), -std::numeric_limits<double>::infinity()), backward(nodes.size(), 0);
  forward[0] = 0;
  auto arc = arcs.begin();
  for (std::size_t node = 0; node + 1 < nodes.size(); ++node) {
    forward[node + 1] = log_add(forward[node + 1], forward[node]);
    for (; arc != arcs.end() && arc->match.characters.begin == nodes[node]; ++arc) {
      double& target = forward[node_at(arc->match.characters.end)];
      target = log_add(target, forward[node] + arc->log_odds);
    }
  }
  for (std::size_t node = nodes.size() - 1; node-- > 0;) {
    backward[node] = backward[node + 1];
    while (arc != arcs.begin() && std::prev(arc)->match.characters.begin == nodes[node]) {
      --arc;
      const double onward = arc->log_odds + backward[node_at(arc->match.characters.end)];
      backward[node] = log_add(backward[node], onward);
      arc->match.score = std::min(1.0, std::exp(forward[node] + onward - forward.back()));
    }
  }
}

}  // namespace

// Finds the arcs in one reading of a text.
class Catalogue::Spotter {
 public:
  Spotter(const Catalogue& catalogue, const Pronouncer& heard, const WordModel& words, double rate, double min_score,
          std::vector<Arc>& arcs)
      : catalogue_(catalogue),
        words_(words),
        symbols_(heard.symbols()),
        tokens_(heard.tokens()),
        log_rate_(std::log(rate)),
        least_log_odds_(std::log(kNegligible * min_score)),
        arcs_(arcs) {
    for (const Token& token : tokens_) {
      const Background word = words(token, between(token, token));
      const Background total{totals_.back().log_prob + word.log_prob, totals_.back().plausibility + word.plausibility};
      totals_.push_back(total);
      head_starts_.push_back(to_score((total.log_prob - total.plausibility) / kEditWeight));
    }
  }

  void run() {
    const int size = static_cast<int>(tokens_.size());
    if (!catalogue_.index_) {
      for (int reading = 0; reading < catalogue_.readings_.size(); ++reading) try_reading(reading, {0, size});
      return;
    }
    thread_local GramIndex::Ballot ballot;
    std::vector<int> candidates;
    for (Range window; window.end < size; window.begin = reach_right(window.begin, kWindow / 2)) {
      window.end = reach_right(window.begin, kWindow);
      candidates.clear();
      catalogue_.index_->shortlist(between(tokens_[window.begin], tokens_[window.end - 1]), kShortlist, ballot,
                                   candidates);
      for (const int reading : candidates) {
        const int overhang = static_cast<int>(catalogue_.readings_[reading].size()) - kWindow / 2;
        try_reading(reading, {reach_left(window.begin, overhang), reach_right(window.end, overhang)});
      }
    }
    for (int first = 0; first < size; ++first) try_exact_readings(first, candidates);
  }

 private:
  Symbols between(const Token& first, const Token& last) const {
    return symbols_.subspan(first.symbols.begin, last.symbols.end - first.symbols.begin);
  }
  // The edge between tokens that lies at least `symbols` away from `edge`, or the end of the text.
  int reach_right(int edge, int symbols) const {
    for (; symbols > 0 && edge < std::ssize(tokens_); ++edge) symbols -= tokens_[edge].symbols.size() + 1;
    return edge;
  }
  int reach_left(int edge, int symbols) const {
    while (symbols > 0 && edge > 0) symbols -= tokens_[--edge].symbols.size() + 1;
    return edge;
  }

  // An entry that was rightly heard is found even where the shortlist is crowded.
  void try_exact_readings(int first, std::vector<int>& candidates) {
    Key letters = 0;
    const int begin = tokens_[first].symbols.begin;
    for (int last = first, hashed = begin; last < std::ssize(tokens_); ++last) {
      const int end = tokens_[last].symbols.end;
      if (end - begin > catalogue_.readings_.longest()) break;
      letters = hash_letters(symbols_.subspan(hashed, end - hashed), letters);
      hashed = end;
      candidates.clear();
      catalogue_.index_->spelt_as(letters, candidates);
      for (const int reading : candidates) try_reading(reading, {first, last + 1});
    }
  }

  void try_reading(int reading, Range window) {
    const Symbols said = catalogue_.readings_[reading], heard = between(tokens_[window.begin], tokens_[window.end - 1]);
    const int offset = tokens_[window.begin].symbols.begin;
    row_.assign(heard.size() + 1, kImpossible);
    for (int first = window.begin; first < window.end; ++first) {
      if (!tokens_[first].is_possessive) row_[tokens_[first].symbols.begin - offset] = head_starts_[first] + first;
    }
    const Channel& channel = *catalogue_.channel_;
    channel.letters().align(said, heard, row_);

    const int form = catalogue_.form_of_reading_[reading];
    const FormFacts& facts = catalogue_.forms_[form];
    for (int last = window.begin; last < window.end; ++last) {
      const Score score = row_[tokens_[last].symbols.end - offset];
      if (score < kImpossible / 2) continue;
      const int first = token_of(score);
      if (first > last) continue;
      const Symbols stretch = between(tokens_[first], tokens_[last]);
      const bool is_intact = same_letters(said, stretch);
      const double letter_edits = to_log_prob(score - head_starts_[first]);
      const double log_background = totals_[last + 1].log_prob - totals_[first].log_prob;
      const double plausibility =
          totals_[last + 1].plausibility - totals_[first].plausibility + kPlausibilityPerStretch;
      const double base_log_odds = log_rate_ + facts.log_prior - log_background;
      const double by_letters = channel.edits(said, {}, letter_edits) + plausibility;
      if (!is_intact && base_log_odds + by_letters + kPhonemeMargin < least_log_odds_) continue;

      channel.pronounce(stretch, phonemes_);
      const double edits = channel.edits(said, phonemes_, letter_edits);
      const double bounded = channel.bounded(plausibility, stretch, phonemes_);
      const double log_likelihood = channel.log_likelihood(edits, bounded, is_intact);
      // The frequencies of rare words are guesses. There, what the bound takes from the entry is taken from ordinary
      // speech too, which keeps the odds as they were fitted.
      const double excess = log_background < kLogRare ? plausibility - bounded : 0;
      const double log_odds = base_log_odds + excess + log_likelihood + words_.familiarity(said);
      if (log_odds < least_log_odds_) continue;
      const Range characters{tokens_[first].characters.begin, tokens_[last].characters.end};
      arcs_.push_back(
          {{form, characters, 0, log_likelihood, facts.log_prior, log_background - excess}, facts.entry, log_odds});
    }
  }

  const Catalogue& catalogue_;
  const WordModel& words_;
  Symbols symbols_;
  std::span<const Token> tokens_;
  double log_rate_, least_log_odds_;
  std::vector<Arc>& arcs_;
  std::vector<Background> totals_{{0, 0}};  // of all the tokens before each one
  // What an alignment scores for beginning at each token, so that the one with the best odds wins.
  std::vector<Score> head_starts_{0};
  std::vector<Score> row_;
  std::vector<Symbol> phonemes_;
};

std::vector<Match> Catalogue::find(const Text& text, const WordModel& words, double rate, double min_score) const {
  thread_local Pronouncer pronouncer;
  std::vector<Arc> arcs;
  pronouncer.for_each_reading(text, channel_->language(), fillers_,
                              [&] { Spotter(*this, pronouncer, words, rate, min_score, arcs).run(); });
  if (arcs.empty()) return {};

  // Windows, readings and synonyms may each find an entry in the same stretch. It counts once.
  const auto identity = [](const Arc& arc) {
    return std::tuple(arc.match.characters.begin, arc.match.characters.end, arc.entry);
  };
  std::ranges::sort(arcs, {}, [&](const Arc& arc) { return std::tuple(identity(arc), -arc.log_odds, arc.match.form); });
  arcs.erase(std::ranges::unique(arcs, {}, identity).begin(), arcs.end());
  set_posteriors(arcs);

  std::vector<Match> matches;
  for (const Arc& arc : arcs) {
    if (arc.match.score >= min_score) matches.push_back(arc.match);
  }
  rank(matches, text);
  return matches;
}

}  // namespace arnlu::values
