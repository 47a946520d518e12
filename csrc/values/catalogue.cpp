#include "values/catalogue.h"

#include <cmath>
#include <numeric>

#include "values/batch_viterbi.h"
#include "values/quick_viterbi.h"

namespace arnlu::values {
namespace {

constexpr int kMostUnindexed = 256;
constexpr int kShortlist = 1536;     // readings that are compared by their letters
constexpr int kSlowShortlist = 256;  // where QuickViterbi cannot do that
constexpr int kFinalists = 40;       // that are compared by their phonemes too
constexpr int kMostPronounced = 2048;
static_assert(kMostUnindexed <= kSlowShortlist);
constexpr std::size_t kPrefetchDistance = 8;

Key hash_verbatim(const Text& text, Range range) {
  Key hash = 0;
  for (int at = range.begin; at < range.end; ++at) hash = (hash + text[at] + 1) * 0x9e3779b97f4a7c15;
  return hash;
}

}  // namespace

Catalogue::Catalogue(std::span<const Form> forms, std::span<const double> entry_weights,
                     std::shared_ptr<const Channel> channel)
    : channel_(std::move(channel)) {
  const align::Language language = channel_->language();
  const double log_total = std::log(std::reduce(entry_weights.begin(), entry_weights.end()));
  Pronouncer pronouncer;
  forms_.reserve(forms.size());
  for (const auto& [text, entry] : forms) {
    if (language == align::Language::kEnglish) pronouncer.collect_fillers(text, fillers_);
    pronouncer.for_each_reading(text, language, fillers_, [&] {
      readings_.add(pronouncer.symbols());
      form_of_reading_.push_back(static_cast<int>(forms_.size()));
    });
    const float log_prior = std::log(entry_weights[entry]) - log_total;
    forms_.push_back({entry, log_prior, hash_verbatim(text, {0, text.size})});
  }
  if (readings_.size() > kMostUnindexed) index_.emplace(readings_);
}

void Catalogue::prepare_search() const {
  unlisted_model_.emplace(readings_);
  if (readings_.size() > kMostPronounced) return;
  std::vector<Symbol> phonemes;
  for (int reading = 0; reading < readings_.size(); ++reading) {
    channel_->pronounce(readings_[reading], phonemes);
    phonemes_.add(phonemes);
  }
}

// Of two entries that differ only in case, accents or punctuation, the one that is written as it was heard is first.
void Catalogue::rank(std::vector<Match>& matches, const Text& text) const {
  const auto tie_break = [&](const Match& match) {
    const bool differs = forms_[match.form].verbatim != hash_verbatim(text, match.characters);
    return std::tuple(match.characters.begin, differs, match.form, match.characters.end);
  };
  std::ranges::sort(matches, [&](const Match& a, const Match& b) {
    if (a.score != b.score) return a.score > b.score;
    const double joint_a = a.log_likelihood + a.log_prior, joint_b = b.log_likelihood + b.log_prior;
    return joint_a != joint_b ? joint_a > joint_b : tie_break(a) < tie_break(b);
  });
}

std::vector<double> Catalogue::letter_edits(std::span<const int> readings, Symbols heard) const {
  std::vector<Symbols> said;
  said.reserve(readings.size());
  for (const int reading : readings) said.push_back(readings_[reading]);
  return batch_viterbi(channel_->letters(), said, heard);
}

// The readings that share most n-grams with what was heard, then those of them whose letters are nearest.
std::vector<int> Catalogue::finalists(Symbols heard, int count) const {
  const bool is_quick = QuickViterbi::suits(heard);
  const int shortlisted = std::max(is_quick ? kShortlist : kSlowShortlist, 2 * count);
  std::vector<int> readings;
  if (readings_.size() > shortlisted) {
    thread_local GramIndex::Ballot ballot;
    index_->shortlist(heard, shortlisted, ballot, readings);
  } else {
    readings.resize(readings_.size());
    std::iota(readings.begin(), readings.end(), 0);
  }
  if (std::ssize(readings) <= count) return readings;

  std::optional<QuickViterbi> quick;
  std::vector<double> exact;
  if (is_quick) {
    quick.emplace(channel_->letters(), heard);
  } else {
    exact = letter_edits(readings, heard);
  }
  std::vector<std::pair<float, int>> costs(readings.size());
  for (std::size_t at = 0; at < readings.size(); ++at)
    costs[at] = {-forms_[form_of_reading_[readings[at]]].log_prior, readings[at]};
  for (std::size_t at = 0; at < readings.size(); ++at) {
    if (at + kPrefetchDistance < readings.size()) readings_.prefetch(readings[at + kPrefetchDistance]);
    const Symbols said = readings_[readings[at]];
    costs[at].first -= channel_->edits(said, {}, quick ? (*quick)(said) : exact[at]);
  }
  std::ranges::nth_element(costs, costs.begin() + count);
  readings.clear();
  for (int at = 0; at < count; ++at) readings.push_back(costs[at].second);
  if (index_) index_->spelt_as(hash_letters(heard), readings);
  return readings;
}

void Catalogue::add_matches(Symbols heard, int limit, double plausibility, std::vector<Match>& matches) const {
  std::vector<Symbol> heard_phonemes;
  channel_->pronounce(heard, heard_phonemes);
  plausibility = channel_->bounded(plausibility, heard, heard_phonemes);
  const std::vector<int> readings = finalists(heard, std::max(kFinalists, 2 * std::min(limit, readings_.size())));
  const std::vector<double> by_letters = letter_edits(readings, heard);
  for (std::size_t at = 0; at < readings.size(); ++at) {
    const int reading = readings[at];
    const Symbols said = readings_[reading];
    const double edits = phonemes_.size() ? channel_->edits(said, phonemes_[reading], heard_phonemes, by_letters[at])
                                          : channel_->edits(said, heard_phonemes, by_letters[at]);
    const double log_likelihood = channel_->log_likelihood(edits, plausibility, same_letters(said, heard));
    const int form = form_of_reading_[reading];
    matches.push_back({form, {}, 0, log_likelihood, forms_[form].log_prior, 0});
  }
}

std::vector<Match> Catalogue::search(const Text& text, int limit, double unlisted_prob) const {
  std::call_once(search_prepared_, [&] { prepare_search(); });
  thread_local Pronouncer pronouncer;
  std::vector<Match> matches;
  double log_background = -std::numeric_limits<double>::infinity();
  pronouncer.for_each_reading(text, channel_->language(), fillers_, [&] {
    const Symbols heard = pronouncer.symbols();
    if (std::ssize(heard) > 2 * readings_.longest() + 64) return;  // far too long to be any entry
    const Background background = (*unlisted_model_)(heard);
    log_background = std::max(log_background, background.log_prob);
    add_matches(heard, limit, background.plausibility, matches);
  });

  // An entry counts once, by its likeliest form.
  const auto entry_of = [&](const Match& match) { return forms_[match.form].entry; };
  std::ranges::sort(matches, {}, [&](const Match& m) { return std::tuple(entry_of(m), -m.log_likelihood, m.form); });
  matches.erase(std::ranges::unique(matches, {}, entry_of).begin(), matches.end());

  const double log_listed = std::log1p(-unlisted_prob), log_unlisted = std::log(unlisted_prob) + log_background;
  const auto log_joint = [&](const Match& match) { return log_listed + match.log_prior + match.log_likelihood; };
  double largest = log_unlisted;
  for (const Match& match : matches) largest = std::max(largest, log_joint(match));
  double total = std::exp(log_unlisted - largest);
  for (Match& match : matches) total += match.score = std::exp(log_joint(match) - largest);
  for (Match& match : matches) {
    match.characters = {0, text.size};
    match.score /= total;
    match.log_background = log_background;
  }
  rank(matches, text);
  matches.resize(std::min<std::size_t>(matches.size(), limit));
  return matches;
}

}  // namespace arnlu::values
