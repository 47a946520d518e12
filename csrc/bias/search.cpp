#include "bias/search.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <limits>
#include <map>
#include <unordered_map>

#include "bias/rough_sounds.h"

namespace arnlu::bias {

namespace {

constexpr double kImpossible = -std::numeric_limits<double>::infinity();
constexpr std::size_t kMostUnits = 10;  // that are tried in one frame

double log_sum(double first, double second) {
  const auto [low, high] = std::minmax(first, second);
  return low == kImpossible ? high : high + std::log1p(std::exp(low - high));
}

// A text that some of a CTC search's beams have, or had.
struct Spelling {
  int parent, unit;
  Prefix prefix;
};

struct CtcBeam {
  int spelling;
  double in_blank = kImpossible, in_unit = kImpossible;  // the paths that end in a blank, and in the last unit
  double score = kImpossible;

  double log_prob() const { return log_sum(in_blank, in_unit); }
};

std::vector<int> likeliest_units(std::span<const float> frame, int blank, double reach) {
  const double least = *std::ranges::max_element(frame) - reach;
  std::vector<int> units;
  for (int unit = 0; unit < std::ssize(frame); ++unit) {
    if (unit != blank && frame[unit] >= least) units.push_back(unit);
  }
  if (units.size() > kMostUnits) {
    std::ranges::nth_element(units, units.begin() + kMostUnits, std::greater{}, [&](int unit) { return frame[unit]; });
    units.resize(kMostUnits);
  }
  return units;
}

std::vector<Extension> distinct_extensions(std::span<const Beam> beams, const Pieces& pieces, double reach) {
  double best = kImpossible, likeliest = kImpossible;
  for (const Beam& beam : beams) {
    const double log_prob = beam.log_prob + *std::ranges::max_element(beam.log_probs);
    best = std::max(best, log_prob + beam.prefix->bonus());
    likeliest = std::max(likeliest, log_prob);
  }

  std::vector<Extension> extensions, ended;
  std::unordered_map<std::uint64_t, std::size_t> index_of_key;
  for (int parent = 0; parent < std::ssize(beams); ++parent) {
    const Beam& beam = beams[parent];
    for (std::size_t index = 0; index < beam.tokens.size(); ++index) {
      const double log_prob = beam.log_prob + beam.log_probs[index];
      const bool is_in_reach = log_prob + beam.prefix->bonus() >= best - reach || log_prob == likeliest;
      if (!is_in_reach || log_prob == kImpossible) continue;
      const auto token = static_cast<std::size_t>(beam.tokens[index]);
      const bool ends = token >= pieces.size();
      Prefix prefix = ends ? *beam.prefix : beam.prefix->after(pieces[token]);
      const double bonus = ends ? prefix.final_bonus() : prefix.bonus();
      Extension extension{log_prob + bonus, log_prob, parent, static_cast<int>(token), std::move(prefix)};
      if (ends) {
        ended.push_back(std::move(extension));
        continue;
      }

      // "Latte" and "latte" would take two beams, so only the likelier goes on. It does not inherit the other's
      // probability, which would favour the words that have many spellings.
      const auto [same, is_new] = index_of_key.try_emplace(extension.prefix.key(), extensions.size());
      if (is_new) {
        extensions.push_back(std::move(extension));
      } else if (log_prob > extensions[same->second].log_prob) {
        extensions[same->second] = std::move(extension);
      }
    }
  }
  std::ranges::move(ended, std::back_inserter(extensions));
  return extensions;
}

}  // namespace

std::vector<Extension> extend(std::span<const Beam> beams, const Pieces& pieces, const Beam* unbiased,
                              const Limits& limits) {
  std::vector<Extension> extensions = distinct_extensions(beams, pieces, limits.reach);
  if (extensions.empty()) return {};
  std::vector<Extension*> order;
  for (Extension& extension : extensions) order.push_back(&extension);
  std::ranges::stable_sort(order, std::greater{}, &Extension::score);
  Extension* likeliest = *std::ranges::max_element(order, {}, &Extension::log_prob);
  const std::string heard = (unbiased ? *unbiased->prefix : likeliest->prefix).sounds();
  const double heard_bonus = unbiased ? unbiased->prefix->final_bonus() : likeliest->score - likeliest->log_prob;
  const double heard_log_prob = unbiased ? unbiased->log_prob : likeliest->log_prob;

  std::vector<Extension*> best;
  for (Extension* extension : order) {
    // Its sounds can only lower a score, so most extensions need not be compared.
    const bool is_outdone = best.size() == limits.count && extension->score <= best.back()->score;
    if (is_outdone && extension != likeliest) continue;
    const double cost = limits.nats_a_sound * edits_to_beginning(extension->prefix.sounds(), heard);
    // They only take from what the bias adds, so other speech is searched as it would be with no bias.
    extension->score -= std::clamp(extension->score - extension->log_prob - heard_bonus, 0.0, cost);
    if (cost + heard_log_prob - extension->log_prob > limits.most_cost) continue;
    best.insert(std::ranges::upper_bound(best, extension->score, std::greater{}, &Extension::score), extension);
    if (best.size() > limits.count) best.pop_back();
  }
  if (!unbiased && std::ranges::find(best, likeliest) == best.end()) best.push_back(likeliest);
  std::vector<Extension> chosen;
  for (Extension* extension : best) chosen.push_back(std::move(*extension));
  return chosen;
}

std::vector<CtcHypothesis> search_ctc(std::span<const float> log_probs, const Pieces& pieces, int blank,
                                      const Prefix& start, std::size_t width, double reach) {
  std::vector<Spelling> spellings{{-1, -1, start}};
  std::map<std::pair<int, int>, int> children;
  std::vector<CtcBeam> beams{{0, 0, kImpossible, 0}}, next;
  const auto beam_of = [&](int spelling) -> CtcBeam& {
    const auto found = std::ranges::find(next, spelling, &CtcBeam::spelling);
    return found == next.end() ? next.emplace_back(CtcBeam{spelling}) : *found;
  };

  for (std::size_t offset = 0; offset < log_probs.size(); offset += pieces.size()) {
    const std::span<const float> frame = log_probs.subspan(offset, pieces.size());
    const std::vector<int> units = likeliest_units(frame, blank, reach);
    const double least = beams[0].score + *std::ranges::max_element(frame) - reach;
    next.clear();
    for (const CtcBeam& beam : beams) {
      const int last = spellings[beam.spelling].unit;
      next.push_back(
          {beam.spelling, beam.log_prob() + frame[blank], last < 0 ? kImpossible : beam.in_unit + frame[last]});
    }
    for (const CtcBeam& beam : beams) {
      const int last = spellings[beam.spelling].unit;
      const double log_prob = beam.log_prob();
      for (const int unit : units) {
        if (beam.score + frame[unit] < least) continue;
        const auto [child, is_new] = children.try_emplace({beam.spelling, unit}, static_cast<int>(spellings.size()));
        if (is_new) spellings.push_back({beam.spelling, unit, spellings[beam.spelling].prefix.after(pieces[unit])});
        CtcBeam& longer = beam_of(child->second);
        longer.in_unit = log_sum(longer.in_unit, (unit == last ? beam.in_blank : log_prob) + frame[unit]);
      }
    }
    for (CtcBeam& beam : next) beam.score = beam.log_prob() + spellings[beam.spelling].prefix.bonus();
    std::ranges::stable_sort(next, std::greater{}, &CtcBeam::score);
    next.resize(std::min(next.size(), width));
    while (next.size() > 1 && next.back().score < next[0].score - reach) next.pop_back();
    std::swap(beams, next);
  }

  std::vector<CtcHypothesis> hypotheses;
  for (const CtcBeam& beam : beams) {
    std::vector<int> units;
    for (int index = beam.spelling; index; index = spellings[index].parent) units.push_back(spellings[index].unit);
    std::ranges::reverse(units);
    hypotheses.push_back({std::move(units), beam.log_prob(), spellings[beam.spelling].prefix});
  }
  return hypotheses;
}

}  // namespace arnlu::bias
