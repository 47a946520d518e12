// The error simulator. It holds the GIL, which also keeps two threads out of its cache.
#include <pybind11/stl.h>

#include "bindings/text.h"
#include "noise/error_channel.h"
#include "noise/forms.h"

namespace py = pybind11;
using namespace arnlu::align;
using namespace arnlu::noise;

namespace {

using Weighted = std::vector<std::pair<std::u32string, double>>;
using Spans = std::vector<std::vector<std::pair<int, int>>>;

constexpr Casing kCasing{[](char32_t code) -> char32_t { return Py_UNICODE_TOLOWER(code); },
                         [](char32_t code) -> char32_t { return Py_UNICODE_TOUPPER(code); }};

Choices to_choices(py::handle weights) {
  Choices choices;
  for (const auto [phrase, weight] : py::reinterpret_borrow<py::dict>(weights)) {
    if (py::len(phrase)) choices.add(phrase.cast<std::u32string>(), weight.cast<double>());
  }
  return choices;
}

// pybind11's own conversion encodes each word as UTF-32 first, which is slow for a whole vocabulary.
Weighted to_vocabulary(const py::dict& frequencies) {
  Weighted vocabulary;
  vocabulary.reserve(frequencies.size());
  for (const auto [word, frequency] : frequencies) {
    const Text text = borrow_text(word, 0);
    auto& letters = vocabulary.emplace_back(std::u32string(text.size, 0), frequency.cast<double>()).first;
    for (int at = 0; at < text.size; ++at) letters[at] = text[at];
  }
  return vocabulary;
}

WordErrorModel to_word_model(py::handle word_model) {
  return {word_model.attr("odds").cast<Odds>(), to_choices(word_model.attr("heard_as")),
          word_model.attr("novelty").cast<double>()};
}

Profile to_profile(py::handle given) {
  Profile profile{given.attr("contexts").cast<decltype(Profile::contexts)>(),
                  {},
                  to_word_model(given.attr("other")),
                  to_choices(given.attr("inserted")),
                  given.attr("parts").cast<decltype(Profile::parts)>(),
                  given.attr("guess_share").cast<double>()};
  Words words;
  for (const auto [word, word_model] : given.attr("word_models").cast<py::dict>()) {
    words.split(borrow_text(word, 0), Splitting::kNormalised);
    if (words.size() == 1) profile.word_models.emplace(words.key(0), to_word_model(word_model));
  }
  return profile;
}

ContextModel to_context_model(const py::list& sample, const Lexicon& lexicon) {
  ContextModel context;
  Words words;
  for (std::size_t row = 0; row < sample.size(); ++row) {
    words.split(borrow_text(sample[row], row), Splitting::kNormalised);
    context.add(words, lexicon, kCasing);
  }
  context.finish();
  return context;
}

// The new texts, and where each span went: (0, 0) if nowhere.
template <class Rewrite>
py::tuple rewrite_all(const py::sequence& texts, Spans spans, const Rewrite& rewrite) {
  if (texts.size() != spans.size()) throw py::value_error("one list of spans is needed for each text");
  py::list results(spans.size());
  Words words;
  Rewriter rewriter;
  std::vector<Range> ranges;
  for (std::size_t row = 0; row < spans.size(); ++row) {
    const py::object string = texts[row];
    const Text text = borrow_text(string, row);
    ranges.clear();
    for (const auto& [begin, end] : spans[row]) {
      if (begin < 0 || begin > end || end > text.size) throw py::value_error("a span lies outside its text");
      ranges.push_back({begin, end});
    }
    words.split(text, Splitting::kNormalised);
    rewriter.begin(text, ranges);
    rewrite(row, words, rewriter);
    PyObject* result = PyUnicode_FromKindAndData(PyUnicode_4BYTE_KIND, rewriter.out().data(), rewriter.size());
    if (!result) throw py::error_already_set();
    PyList_SET_ITEM(results.ptr(), row, result);
    for (std::size_t i = 0; i < ranges.size(); ++i) {
      const Range carried = rewriter.carry(ranges[i]);
      spans[row][i] = {carried.begin, carried.end};
    }
  }
  return py::make_tuple(results, spans);
}

struct Simulator {
  Simulator(const py::bytes& dictionary, const py::dict& frequencies, const py::list& sample, py::handle profile,
            std::string_view language)
      : lexicon(dictionary, to_vocabulary(frequencies), language_named(language)),
        context(to_context_model(sample, lexicon)),
        channel(lexicon, context, to_profile(profile), kCasing) {}

  Lexicon lexicon;
  ContextModel context;
  ErrorChannel channel;
};

}  // namespace

void bind_noise(py::module_& module) {
  py::class_<Simulator>(module, "Simulator")
      .def(py::init<const py::bytes&, const py::dict&, const py::list&, py::handle, std::string_view>())
      .def("restyle",
           [](Simulator& self, const py::sequence& texts, Spans spans) {
             return rewrite_all(texts, std::move(spans), [&](std::size_t, const Words& words, Rewriter& rewriter) {
               restyle(words, self.lexicon.english(), kCasing, rewriter);
             });
           })
      .def("corrupt", [](Simulator& self, const py::sequence& texts, Spans spans, std::uint64_t seed, double scale) {
        return rewrite_all(texts, std::move(spans), [&](std::size_t row, const Words& words, Rewriter& rewriter) {
          self.channel.corrupt(words, Random(seed).split(row), scale, rewriter);
        });
      });
}
