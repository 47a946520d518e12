// Borrows Python's strings in place, then works on them with the GIL released.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "align/error_counts.h"
#include "align/render.h"
#include "align/transfer.h"
#include "parallel.h"

namespace py = pybind11;
using namespace arnlu::align;

namespace {

constexpr Py_ssize_t kMostCharacters = 12'000'000;

// Becomes _core.BadRow(index), for Python to explain.
struct BadRow {
  std::size_t index;
};

Text borrow_text(py::handle string, std::size_t row) {
  PyObject* object = string.ptr();
  if (!PyUnicode_Check(object) || PyUnicode_GET_LENGTH(object) > kMostCharacters) throw BadRow{row};
  return {PyUnicode_DATA(object), static_cast<int>(PyUnicode_GET_LENGTH(object)), static_cast<int>(PyUnicode_KIND(object)),
          static_cast<bool>(PyUnicode_IS_ASCII(object))};
}

py::str interned(const char* name) { return py::reinterpret_steal<py::str>(PyUnicode_InternFromString(name)); }

// Rows of the shape of arnlu.alignment.pairs.Pair. Those are frozen, so their strings live as long as they do.
class Batch {
 public:
  // `labels` numbers the labels, and gains any that are new.
  Batch(const py::list& pairs, py::dict labels) : pairs_(pairs) {
    const py::str text = interned("text"), asr = interned("asr"), entities = interned("entities");
    const py::str start = interned("start"), end = interned("end"), label = interned("label");
    std::vector<std::size_t> counts;
    counts.reserve(pairs_.size()), rows_.reserve(pairs_.size());
    for (const py::handle pair : pairs_) {
      const std::size_t index = rows_.size();
      rows_.push_back({borrow_text(py::getattr(pair, text), index), borrow_text(py::getattr(pair, asr), index), {}});
      const py::object mentions = py::getattr(pair, entities);
      unlabelled += mentions.is_none();
      counts.push_back(mentions.is_none() ? 0 : py::len(mentions));
      if (!counts.back()) continue;
      for (const py::handle mention : mentions.cast<py::tuple>()) {
        int overflow;  // gives -1, which is out of range too
        const long from = PyLong_AsLongAndOverflow(py::getattr(mention, start).ptr(), &overflow);
        const long to = PyLong_AsLongAndOverflow(py::getattr(mention, end).ptr(), &overflow);
        if (from < 0 || from >= to || to > rows_.back().gold.size) throw BadRow{index};
        const py::int_ next(labels.size());
        PyObject* number = PyDict_SetDefault(labels.ptr(), py::getattr(mention, label).ptr(), next.ptr());
        if (!number) throw py::error_already_set();
        entities_.push_back({{static_cast<int>(from), static_cast<int>(to)}, static_cast<int>(PyLong_AsLong(number))});
      }
    }
    const Entity* first = entities_.data();
    for (std::size_t i = 0; i < rows_.size(); first += counts[i++]) rows_[i].entities = {first, counts[i]};
  }

  const std::vector<Row>& rows() const { return rows_; }

  int unlabelled = 0;

 private:
  py::tuple pairs_;
  std::vector<Row> rows_;
  std::vector<Entity> entities_;
};

using FateCounts = std::array<int, static_cast<int>(Fate::kCount)>;

// The output lines, and for each label how many entities met each fate.
py::tuple transfer(const Batch& batch, const py::list& lines, const std::vector<std::string>& labels, bool paper_rule,
                   bool english, float min_score) {
  const py::tuple held(lines);
  if (held.size() != batch.rows().size()) throw std::invalid_argument("there must be one line for each row");
  std::vector<std::string_view> objects;
  std::size_t bytes = 0;
  objects.reserve(held.size());
  for (const py::handle line : held) bytes += objects.emplace_back(py::reinterpret_borrow<py::bytes>(line)).size();
  std::string out;
  std::vector<FateCounts> fates(labels.size());
  {
    const py::gil_scoped_release release;
    out.reserve(bytes + bytes / 2);
    Transferrer transferrer({paper_rule, english, min_score});
    std::vector<Transfer> transfers;
    for (std::size_t i = 0; i < objects.size(); ++i) {
      const Row& row = batch.rows()[i];
      transfers.resize(row.entities.size());
      transferrer.transfer(row, transfers);
      for (std::size_t k = 0; k < transfers.size(); ++k) ++fates.at(row.entities[k].label)[static_cast<int>(transfers[k].fate)];
      render_row(objects[i], row.entities, transfers, labels, out);
    }
  }
  return py::make_tuple(py::bytes(out), fates);
}

Splitting splitting_of(bool normalise) { return normalise ? Splitting::kNormalised : Splitting::kVerbatim; }

py::tuple to_tuple(const Counts& counts) {
  return py::make_tuple(counts.words, counts.substitutions, counts.deletions, counts.insertions, counts.characters,
                        counts.character_errors);
}

// Every pair's path, end to end; and for each pair four int32: matches, substitutions, deletions and insertions.
py::tuple align_words(const py::tuple& references, const py::tuple& hypotheses, bool normalise, int threads) {
  constexpr std::size_t kTaskCharacters = 1 << 17;
  const std::size_t size = std::min(references.size(), hypotheses.size());
  std::vector<std::pair<Text, Text>> pairs;
  std::vector<std::size_t> task_starts;
  pairs.reserve(size);
  for (std::size_t i = 0, held = kTaskCharacters; i < size; ++i) {
    if (held >= kTaskCharacters) task_starts.push_back(i), held = 0;
    pairs.emplace_back(borrow_text(PyTuple_GET_ITEM(references.ptr(), i), i), borrow_text(PyTuple_GET_ITEM(hypotheses.ptr(), i), i));
    held += pairs.back().first.size + pairs.back().second.size;
  }
  std::vector<std::string> paths(task_starts.size());
  task_starts.push_back(size);
  std::vector<std::array<std::int32_t, 4>> counts(size);
  std::string joined;
  {
    const py::gil_scoped_release release;
    arnlu::parallel_for(paths.size(), threads, [&](std::size_t task) {
      Words reference, hypothesis;
      Levenshtein aligner;
      std::string path;
      for (std::size_t i = task_starts[task]; i < task_starts[task + 1]; ++i) {
        reference.split(pairs[i].first, splitting_of(normalise));
        hypothesis.split(pairs[i].second, splitting_of(normalise));
        const std::size_t start = path.size();
        // The cost, the path's length and the two sizes determine all four counts.
        const int cost = aligner.align(reference.keys(), hypothesis.keys(), path);
        const int length = static_cast<int>(path.size() - start);
        const int inserted = length - reference.size(), deleted = length - hypothesis.size();
        counts[i] = {length - cost, cost - inserted - deleted, deleted, inserted};
      }
      paths[task] = std::move(path);
    });
    for (const std::string& path : paths) joined += path;
  }
  return py::make_tuple(py::bytes(joined), py::bytes(reinterpret_cast<const char*>(counts.data()), size * sizeof counts[0]));
}

std::vector<std::pair<int, int>> word_spans(const py::str& text, bool normalise) {
  Words words;
  words.split(borrow_text(text, 0), splitting_of(normalise));
  std::vector<std::pair<int, int>> spans;
  for (int i = 0; i < words.size(); ++i) spans.emplace_back(words[i].begin, words[i].end);
  return spans;
}

// The `most` commonest confusions of all the counters together. The counters are left without any.
py::list commonest(const std::vector<ErrorCounter*>& counters, std::size_t most) {
  std::unordered_map<Key, Confusion> all;
  for (ErrorCounter* counter : counters) {
    all.merge(counter->confusions);
    for (const auto& [key, confusion] : std::exchange(counter->confusions, {})) all[key].count += confusion.count;
  }
  std::vector<const Confusion*> order;
  for (const auto& entry : all) order.push_back(&entry.second);
  const auto end = order.begin() + std::min(most, order.size());
  std::partial_sort(order.begin(), end, order.end(), [](const Confusion* a, const Confusion* b) {
    return std::tie(b->count, a->gold, a->asr) < std::tie(a->count, b->gold, b->asr);
  });
  py::list list;
  for (auto at = order.begin(); at != end; ++at) list.append(py::make_tuple(py::bytes((*at)->gold), py::bytes((*at)->asr), (*at)->count));
  return list;
}

}  // namespace

void bind_alignment(py::module_& module) {
  static PyObject* const bad_row = PyErr_NewException("arnlu._core.BadRow", PyExc_ValueError, nullptr);
  module.attr("BadRow") = py::handle(bad_row);
  py::register_local_exception_translator([](std::exception_ptr error) {
    try {
      std::rethrow_exception(error);
    } catch (const BadRow& bad) {
      PyErr_SetObject(bad_row, py::int_(bad.index).ptr());
    }
  });
  module.attr("MAX_CHARACTERS") = kMostCharacters;
  module.attr("FATES") = std::vector<std::string_view>(std::begin(kFateNames), std::end(kFateNames));

  py::class_<Batch>(module, "Batch").def(py::init<const py::list&, py::dict>()).def_readonly("unlabelled", &Batch::unlabelled);
  module.def("transfer", transfer);
  module.def("align_words", align_words);
  module.def("word_spans", word_spans);

  py::class_<ErrorCounter>(module, "ErrorCounter")
      .def(py::init([](bool normalise) { return ErrorCounter(splitting_of(normalise)); }))
      .def(
          "add",
          [](ErrorCounter& counter, const Batch& batch) {
            for (const Row& row : batch.rows()) counter.add(row);
          },
          py::call_guard<py::gil_scoped_release>())
      .def("total", [](const ErrorCounter& counter) { return to_tuple(counter.total); })
      .def("by_label", [](const ErrorCounter& counter) {
        py::list list;
        for (const Counts& counts : counter.by_label) list.append(to_tuple(counts));
        return list;
      });
  module.def("commonest", commonest);
}
