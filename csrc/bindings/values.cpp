// Catalogues. Building and searching release the GIL; the tuples that Python passes keep their strings alive.
#include <pybind11/stl.h>

#include "bindings/text.h"
#include "parallel.h"
#include "values/catalogue.h"

namespace py = pybind11;
using namespace arnlu::values;
using arnlu::align::borrow_text;
using arnlu::align::Dictionary;

namespace {

constexpr std::size_t kTextsPerThread = 16;  // fewer would not pay for starting it

// For each text, a list of (form, start, end, score, log likelihood, log prior, log background).
template <class Search>
py::list search_all(const py::tuple& strings, std::size_t threads, const Search& search) {
  std::vector<Text> texts;
  for (const py::handle string : strings) texts.push_back(borrow_text(string, texts.size()));
  std::vector<std::vector<Match>> found(texts.size());
  {
    const py::gil_scoped_release released;
    arnlu::parallel_for(texts.size(), std::min(threads, 1 + texts.size() / kTextsPerThread), [&](std::size_t index) {
      found[index] = search(texts[index]);
      found[index].shrink_to_fit();
    });
  }
  py::list results;
  for (const auto& matches : found) {
    py::list tuples;
    for (const Match& match : matches) {
      tuples.append(py::make_tuple(match.form, match.characters.begin, match.characters.end, match.score,
                                   match.log_likelihood, match.log_prior, match.log_background));
    }
    results.append(tuples);
  }
  return results;
}

// The values come first among `strings`, in the order of `weights`. Synonyms follow, and belong to `synonym_entries`.
std::unique_ptr<Catalogue> make_catalogue(const py::tuple& strings, const std::vector<int>& synonym_entries,
                                          const std::vector<double>& weights, std::shared_ptr<Channel> channel) {
  const int entries = static_cast<int>(weights.size());
  if (strings.size() != weights.size() + synonym_entries.size() ||
      !std::ranges::all_of(synonym_entries, [&](int entry) { return entry >= 0 && entry < entries; })) {
    throw py::value_error("every string must be a value with a weight, or a synonym of one");
  }
  std::vector<Form> forms;
  forms.reserve(strings.size());
  for (const py::handle string : strings) {
    const int form = static_cast<int>(forms.size());
    forms.push_back({borrow_text(string, form), form < entries ? form : synonym_entries[form - entries]});
  }
  const py::gil_scoped_release released;
  return std::make_unique<Catalogue>(forms, weights, std::move(channel));
}

std::vector<Symbol> usual_reading(Pronouncer& pronouncer, py::handle string, arnlu::align::Language language) {
  std::vector<Symbol> symbols;
  pronouncer.for_each_reading(borrow_text(string, 0), language, {}, [&] {
    if (symbols.empty()) symbols.assign(pronouncer.symbols().begin(), pronouncer.symbols().end());
  });
  return symbols;
}

// The number of pairs that were heard letter for letter, the number of others, and the edits in those: of letters, and
// of phonemes.
py::tuple count_edits(const Channel& channel, const std::vector<std::pair<py::str, py::str>>& pairs) {
  Pronouncer pronouncer;
  EditTable<int> letter_counts = channel.letters().no_counts(), phoneme_counts = channel.phonemes().no_counts();
  std::vector<Symbol> said_phonemes, heard_phonemes;
  int intact = 0, misheard = 0;
  for (const auto& pair : pairs) {
    const auto said = usual_reading(pronouncer, pair.first, channel.language());
    const auto heard = usual_reading(pronouncer, pair.second, channel.language());
    if (said.empty() || heard.empty()) continue;
    if (same_letters(said, heard)) {
      ++intact;
      continue;
    }
    ++misheard;
    channel.letters().count_edits(said, heard, letter_counts);
    channel.pronounce(said, said_phonemes);
    channel.pronounce(heard, heard_phonemes);
    if (!said_phonemes.empty() && !heard_phonemes.empty())
      channel.phonemes().count_edits(said_phonemes, heard_phonemes, phoneme_counts);
  }
  return py::make_tuple(intact, misheard, letter_counts, phoneme_counts);
}

// The letters and the phonemes of a text, each as (symbol, class).
py::tuple pronounce(const Channel& channel, const py::str& text) {
  const auto to_pairs = [](Symbols symbols) {
    std::vector<std::pair<int, int>> pairs;
    for (const Symbol symbol : symbols) pairs.emplace_back(+symbol.letter, +symbol.sound);
    return pairs;
  };
  Pronouncer pronouncer;
  const std::vector<Symbol> letters = usual_reading(pronouncer, text, channel.language());
  std::vector<Symbol> phonemes;
  channel.pronounce(letters, phonemes);
  return py::make_tuple(to_pairs(letters), to_pairs(phonemes));
}

}  // namespace

void bind_values(py::module_& core) {
  py::module_ module = core.def_submodule("values");
  // clang-format off
  const std::array names{
      "a", "e", "i", "o", "u",
      "p", "b", "t", "d", "k", "g", "f", "v", "s", "z", "sh", "ch", "j", "th", "m", "n", "l", "r", "w", "y", "h", "x",
      "silent", "other", "syllable", "character", "second vowel", "weak r", "gap"};
  // clang-format on
  static_assert(std::tuple_size_v<decltype(names)> == kClasses);
  module.attr("SOUNDS") = py::tuple(py::cast(names));
  module.def("confusion_costs", [] { return arnlu::align::kConfusion; });
  module.attr("PHONEMES") = py::tuple(py::cast(kPhonemes));

  py::class_<Dictionary, std::shared_ptr<Dictionary>>(module, "Dictionary").def(py::init<std::string>());

  py::class_<Channel, std::shared_ptr<Channel>>(module, "Channel")
      .def(py::init([](const EditTable<double>& letters, const EditTable<double>& phonemes, double intact_prob,
                       std::string_view language, std::shared_ptr<Dictionary> dictionary) {
        return std::make_shared<Channel>(letters, phonemes, intact_prob, arnlu::align::language_named(language),
                                         std::move(dictionary));
      }))
      .def("count_edits", count_edits)
      .def("pronounce", pronounce);

  py::class_<WordModel>(module, "WordModel").def(py::init([](const py::dict& counts) {
    std::vector<std::pair<Text, double>> words;
    words.reserve(counts.size());
    for (const auto [word, count] : counts) words.emplace_back(borrow_text(word, 0), count.cast<double>());
    return WordModel(words);
  }));

  py::class_<Catalogue>(module, "Catalogue")
      .def(py::init(&make_catalogue))
      .def("search",
           [](const Catalogue& self, const py::tuple& texts, int limit, double unlisted_prob, std::size_t threads) {
             return search_all(texts, threads,
                               [&](const Text& text) { return self.search(text, limit, unlisted_prob); });
           })
      .def("find", [](const Catalogue& self, const py::tuple& texts, const WordModel& words, double rate,
                      double min_score, std::size_t threads) {
        return search_all(texts, threads, [&](const Text& text) { return self.find(text, words, rate, min_score); });
      });
}
