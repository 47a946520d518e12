// Borrows Python's strings in place, then works on them with the GIL released.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "align/error_counts.h"
#include "align/marks.h"
#include "align/pinyin.h"
#include "align/render.h"
#include "align/row_reader.h"
#include "align/transfer.h"
#include "bindings/text.h"
#include "parallel.h"

namespace py = pybind11;
using namespace arnlu::align;

namespace {

// Each label's JSON, with its item of `values`.
template <class Value, class Convert>
py::list by_label(const RowReader& reader, const std::vector<Value>& values, const Convert& convert) {
  py::list list;
  for (std::size_t i = 0; i < values.size(); ++i)
    list.append(py::make_tuple(py::bytes(reader.labels()[i]), convert(values[i])));
  return list;
}

py::str to_string(Excerpt excerpt) {
  const char* first = static_cast<const char*>(excerpt.text.data) + excerpt.characters.begin * excerpt.text.width;
  PyObject* string = PyUnicode_FromKindAndData(excerpt.text.width, first, excerpt.characters.size());
  if (!string) throw py::error_already_set();
  return py::reinterpret_steal<py::str>(string);
}

void add_respellings(py::handle found, Excerpt excerpt, std::vector<Respelling>& respellings) {
  const int offset = excerpt.characters.begin;
  for (auto& [begin, end, words] : found.cast<std::vector<std::tuple<int, int, std::u32string>>>()) {
    if (begin < 0 || begin >= end || end > excerpt.characters.size()) throw py::value_error("a number has no span");
    respellings.push_back({{offset + begin, offset + end}, std::move(words)});
  }
}

// `reader` is an arnlu.languages.reader.NumeralReader, which must outlive the result; or None for English.
LanguageChoice to_language_choice(py::handle reader) {
  if (reader.is_none()) return {};
  const auto code = reader.attr("language").cast<std::optional<std::string>>();
  return {language_named(code.value_or("en")), code.has_value(),
          [reader](Excerpt context, Excerpt gold, Excerpt asr, PassageReading& reading) {
            const py::gil_scoped_acquire acquired;
            const py::object found = reader(to_string(context), to_string(gold), to_string(asr));
            if (found.is_none()) return;
            reading.language = language_named(found.attr("language").cast<std::string>());
            add_respellings(found.attr("gold"), gold, reading.gold);
            add_respellings(found.attr("asr"), asr, reading.asr);
          }};
}

// The output lines; the number of rows, and of those with no `entities`; and each label's entities by fate.
py::tuple transfer(const py::bytes& data, bool paper_rule, py::handle numeral_reader, float min_score) {
  const LanguageChoice language = to_language_choice(numeral_reader);
  const std::string_view lines(data);
  RowReader reader;
  std::string out;
  std::vector<std::array<int, static_cast<int>(Fate::kCount)>> fates;
  {
    const py::gil_scoped_release release;
    out.reserve(lines.size() + lines.size() / 2);
    Transferrer transferrer({paper_rule, language, min_score});
    std::vector<Transfer> transfers;
    reader.for_each_row(lines, [&](const Row& row) {
      transfers.resize(row.entities.size());
      transferrer.transfer(row, transfers);
      fates.resize(reader.labels().size());
      for (std::size_t i = 0; i < transfers.size(); ++i)
        ++fates[row.entities[i].label][static_cast<int>(transfers[i].fate)];
      render_row(reader.input_fields(), row.entities, transfers, reader.labels(), out);
    });
  }
  return py::make_tuple(py::bytes(out), reader.rows, reader.rows_without_entities,
                        by_label(reader, fates, std::identity{}));
}

struct LineCounter {
  RowReader reader;
  ErrorCounter errors;
  py::object numeral_reader;  // which `errors` borrows
};

template <class Item>
py::bytes as_bytes(const std::vector<Item>& items) {
  return {reinterpret_cast<const char*>(items.data()), items.size() * sizeof(Item)};
}

py::tuple to_tuple(const Counts& counts) {
  return py::make_tuple(counts.words, counts.substitutions, counts.deletions, counts.insertions, counts.characters,
                        counts.character_errors);
}

// Every pair's path, end to end; for each pair four int32 (matches, substitutions, deletions and insertions); and for
// each pair one int32, the length of its path.
py::tuple align_words(const py::tuple& references, const py::tuple& hypotheses, int comparison, int threads,
                      py::handle numeral_reader) {
  const LanguageChoice language = to_language_choice(numeral_reader);
  constexpr std::size_t kTaskCharacters = 1 << 17;
  const std::size_t size = std::min(references.size(), hypotheses.size());
  std::vector<std::pair<Text, Text>> pairs;
  std::vector<std::size_t> task_starts;
  pairs.reserve(size);
  for (std::size_t i = 0, held = kTaskCharacters; i < size; ++i) {
    if (held >= kTaskCharacters) {
      task_starts.push_back(i);
      held = 0;
    }
    pairs.emplace_back(borrow_text(PyTuple_GET_ITEM(references.ptr(), i), i),
                       borrow_text(PyTuple_GET_ITEM(hypotheses.ptr(), i), i));
    held += pairs.back().first.size + pairs.back().second.size;
  }
  std::vector<std::string> paths(task_starts.size());
  task_starts.push_back(size);
  std::vector<EditCounts> counts(size);
  std::vector<std::int32_t> lengths(size);
  std::string joined;
  {
    const py::gil_scoped_release release;
    arnlu::parallel_for(paths.size(), threads, [&](std::size_t task) {
      WordAligner aligner(static_cast<Comparison>(comparison), language);
      std::string path;
      for (std::size_t i = task_starts[task]; i < task_starts[task + 1]; ++i) {
        const std::size_t start = path.size();
        counts[i] = aligner.align(pairs[i].first, pairs[i].second, path);
        lengths[i] = static_cast<int>(path.size() - start);
      }
      paths[task] = std::move(path);
    });
    for (const std::string& path : paths) joined += path;
  }
  return py::make_tuple(py::bytes(joined), as_bytes(counts), as_bytes(lengths));
}

std::vector<std::pair<int, int>> word_spans(const py::str& text, int splitting) {
  Words words;
  words.split(borrow_text(text, 0), static_cast<Splitting>(splitting));
  std::vector<std::pair<int, int>> spans;
  for (int i = 0; i < words.size(); ++i) spans.emplace_back(words[i].begin, words[i].end);
  return spans;
}

// Spans of words, each with the marks at its edges.
std::vector<std::pair<int, int>> add_edge_marks(const py::str& string, std::vector<std::pair<int, int>> spans) {
  const Text text = borrow_text(string, 0);
  for (auto& [begin, end] : spans) {
    if (begin < 0 || begin >= end || end > text.size) throw py::value_error("a span lies outside its text");
    const Range marked = with_edge_marks(text, {begin, end});
    begin = marked.begin;
    end = marked.end;
  }
  return spans;
}

// The words that `text` is read as, in the way that `other` bears out.
std::vector<std::string> said_words(const py::str& text, const py::str& other) {
  Words words, other_words;
  words.split(borrow_text(text, 0), Splitting::kNormalised);
  other_words.split(borrow_text(other, 0), Splitting::kNormalised);
  Speech speech;
  const english::TermBag terms = speech.usual_terms(other_words, {0, other_words.size()});
  std::vector<std::string> spellings;
  for (const SaidWord& word : speech.read_exactly(words, {0, words.size()}, terms, other_words.keys())) {
    if (!word.spelling.empty()) spellings.push_back(word.spelling);
  }
  return spellings;
}

// The `most` commonest confusions of all the counters together. The counters are left without any.
py::list commonest(const std::vector<LineCounter*>& counters, std::size_t most) {
  std::unordered_map<Key, Confusion> all;
  for (LineCounter* counter : counters) {
    all.merge(counter->errors.confusions);
    for (const auto& [key, confusion] : std::exchange(counter->errors.confusions, {}))
      all[key].count += confusion.count;
  }
  std::vector<const Confusion*> order;
  for (const auto& entry : all) order.push_back(&entry.second);
  const auto end = order.begin() + std::min(most, order.size());
  std::partial_sort(order.begin(), end, order.end(), [](const Confusion* a, const Confusion* b) {
    return std::tie(b->count, a->gold, a->asr) < std::tie(a->count, b->gold, b->asr);
  });
  py::list list;
  for (auto at = order.begin(); at != end; ++at)
    list.append(py::make_tuple(py::bytes((*at)->gold), py::bytes((*at)->asr), (*at)->count));
  return list;
}

}  // namespace

void bind_alignment(py::module_& module) {
  static PyObject* const bad_line = PyErr_NewException("arnlu._core.BadLine", PyExc_ValueError, nullptr);
  module.attr("BadLine") = py::handle(bad_line);
  py::register_local_exception_translator([](std::exception_ptr error) {
    try {
      std::rethrow_exception(error);
    } catch (const BadLine& bad) {
      PyErr_SetObject(bad_line, py::make_tuple(bad.line, bad.reason).ptr());
    }
  });
  module.attr("MAX_CHARACTERS") = kMostCharacters;
  module.attr("FATES") = std::vector<std::string_view>(std::begin(kFateNames), std::end(kFateNames));
  std::vector<std::string_view> letter_names;
  for (int letter = 0; letter < 26; ++letter) letter_names.push_back(english::letter_name(letter));
  module.attr("LETTER_NAMES") = letter_names;

  // bytes.count takes a byte at a time, which would be a tenth of `arnlu align`.
  module.def("count_line_feeds", [](const py::bytes& bytes) {
    const std::string_view data(bytes);
    std::size_t count = 0;
    for (std::size_t at = 0; (at = data.find('\n', at)) != data.npos; ++at) ++count;
    return count;
  });
  // Splittings and comparisons are plain numbers, which cost less to pass for each of many texts than enums do.
  module.attr("VERBATIM") = static_cast<int>(Splitting::kVerbatim);
  module.attr("BARE") = static_cast<int>(Splitting::kBare);
  module.attr("NORMALISED") = static_cast<int>(Splitting::kNormalised);
  module.attr("SPOKEN") = static_cast<int>(Comparison::kSpoken);
  module.def("transfer", transfer);
  module.def("align_words", align_words, py::arg("references"), py::arg("hypotheses"), py::arg("comparison"),
             py::arg("threads"), py::arg("numeral_reader") = py::none());
  module.def("pinyin", [](std::uint32_t code) { return pinyin_of(code); });
  module.def("word_spans", word_spans);
  module.def("add_edge_marks", add_edge_marks);
  module.def("said_words", said_words);

  py::class_<LineCounter>(module, "ErrorCounter")
      .def(py::init([](int comparison, const py::object& reader) {
             return new LineCounter{{}, ErrorCounter(Comparison(comparison), to_language_choice(reader)), reader};
           }),
           py::arg("comparison"), py::arg("numeral_reader") = py::none())
      .def("add",
           [](LineCounter& counter, const py::bytes& data) {
             const std::string_view lines(data);
             const py::gil_scoped_release release;
             const auto before = counter.reader.rows;
             counter.reader.for_each_row(lines, [&](const Row& row) { counter.errors.add(row); });
             return counter.reader.rows - before;
           })
      .def("total", [](const LineCounter& counter) { return to_tuple(counter.errors.total); })
      .def("by_label",
           [](const LineCounter& counter) { return by_label(counter.reader, counter.errors.by_label, to_tuple); });
  module.def("commonest", commonest);
}
