// Biasing. Scoring holds the GIL, which is what keeps a scorer's memory to one thread at a time.
#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include "bias/search.h"
#include "bindings/text.h"

namespace py = pybind11;
using namespace arnlu::bias;

namespace {

template <class Number>
using Array = py::array_t<Number, py::array::c_style | py::array::forcecast>;
using NgramPairs = std::vector<std::pair<std::vector<std::string>, double>>;

struct PieceTable {
  Pieces pieces;
};

Codes codes_of(py::handle string) {
  const arnlu::align::Text text = arnlu::align::borrow_text(string, 0);
  return text.visit([&](const auto* codes) { return Codes(codes, codes + text.size); });
}

Entries entries_of(const py::dict& weights) {
  Entries entries;
  for (const auto [text, weight] : weights) entries.emplace_back(codes_of(text), weight.cast<double>());
  return entries;
}

std::vector<Ngram> ngrams_of(NgramPairs pairs) {
  std::vector<Ngram> ngrams;
  for (auto& [tokens, prob] : pairs) ngrams.push_back({std::move(tokens), prob});
  return ngrams;
}

std::shared_ptr<Scorer> make_scorer(NgramPairs phrases, std::vector<std::pair<NgramPairs, py::dict>> classes,
                                    const py::dict& anywhere, std::shared_ptr<GeneralWords> general, double weight) {
  std::vector<ValueClass> value_classes;
  for (auto& [ngrams, entries] : classes) value_classes.push_back({ngrams_of(std::move(ngrams)), entries_of(entries)});
  const Entries unlabelled = entries_of(anywhere);
  const py::gil_scoped_release released;
  return std::make_shared<Scorer>(
      PhraseModel(ngrams_of(std::move(phrases)), value_classes, unlabelled, std::move(general)), weight);
}

// Each is (score, log_prob, parent, token, prefix). The arrays have a row for each beam, and may have further rows.
py::list extend_beams(const std::vector<std::pair<const Prefix*, double>>& live, const Array<std::int64_t>& tokens,
                      const Array<float>& log_probs, const PieceTable& table,
                      std::optional<std::pair<const Prefix*, double>> unbiased, std::size_t count, double reach,
                      double nats_a_sound, double most_cost) {
  if (tokens.ndim() != 2 || log_probs.ndim() != 2 || !tokens.shape(1) || !count ||
      tokens.shape(1) != log_probs.shape(1) || std::ssize(live) > std::min(tokens.shape(0), log_probs.shape(0))) {
    throw py::value_error("every beam needs a row of tokens and one of log-probabilities");
  }
  std::vector<Beam> beams;
  const auto size = static_cast<std::size_t>(tokens.shape(1));
  for (const auto& [prefix, log_prob] : live) {
    if (!prefix) throw py::value_error("every beam needs a prefix");
    beams.push_back({prefix, log_prob, {tokens.data(beams.size()), size}, {log_probs.data(beams.size()), size}});
  }
  py::list extensions;
  const Beam heard = unbiased ? Beam{unbiased->first, unbiased->second, {}, {}} : Beam{};
  const Limits limits{count, reach, nats_a_sound, most_cost};
  for (Extension& next : extend(beams, table.pieces, heard.prefix ? &heard : nullptr, limits)) {
    extensions.append(py::make_tuple(next.score, next.log_prob, next.parent, next.token, std::move(next.prefix)));
  }
  return extensions;
}

// Each is (units, log_prob, prefix).
py::list search_frames(const Array<float>& log_probs, const PieceTable& table, int blank, const Prefix& start,
                       std::size_t width, double reach) {
  const auto units = std::ssize(table.pieces);
  if (log_probs.ndim() != 2 || log_probs.shape(1) != units || blank < 0 || blank >= units || !width) {
    throw py::value_error("every frame needs a log-probability for each piece, one of which is the blank");
  }
  const std::span frames(log_probs.data(), static_cast<std::size_t>(log_probs.size()));
  py::list hypotheses;
  for (const CtcHypothesis& found : search_ctc(frames, table.pieces, blank, start, width, reach)) {
    hypotheses.append(py::make_tuple(found.units, found.log_prob, found.prefix));
  }
  return hypotheses;
}

}  // namespace

void bind_bias(py::module_& parent) {
  py::module_ module = parent.def_submodule("bias");
  module.def("words_in", [](const py::str& text) { return words_in(codes_of(text)); });

  py::class_<GeneralWords, std::shared_ptr<GeneralWords>>(module, "GeneralWords")
      .def(py::init([](const py::dict& counts) { return std::make_shared<GeneralWords>(entries_of(counts)); }));
  py::class_<Scorer, std::shared_ptr<Scorer>>(module, "Scorer").def(py::init(&make_scorer));
  py::class_<Prefix>(module, "Prefix")
      .def(py::init<const std::vector<std::shared_ptr<Scorer>>&, double>())
      .def("after", &Prefix::after)
      .def_property_readonly("bonus", &Prefix::bonus)
      .def_property_readonly("final_bonus", &Prefix::final_bonus)
      .def_property_readonly("sounds", [](const Prefix& prefix) { return py::bytes(prefix.sounds()); })
      .def_property_readonly("key", &Prefix::final_key);
  py::class_<PieceTable>(module, "Pieces").def(py::init([](Pieces pieces) { return PieceTable{std::move(pieces)}; }));
  module.def("extend", extend_beams);
  module.def("search_ctc", search_frames);
}
