// Whisper in 8 bits, for arnlu/encoders/internals/whisper_int8.py. Every array's shape is checked here.
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include <algorithm>
#include <cmath>

#include "whisper/decoder.h"
#include "whisper/encoder.h"
#include "whisper/ranking.h"

namespace py = pybind11;
using namespace arnlu::whisper;

namespace {

using Floats = py::array_t<float, py::array::c_style>;
using Integers = py::array_t<std::int64_t, py::array::c_style>;

void require(bool condition, const std::string& expected) {
  if (!condition) throw std::invalid_argument("expected " + expected);
}

template <class T>
std::span<const T> span_of(const py::array_t<T, py::array::c_style>& array) {
  return {array.data(), static_cast<std::size_t>(array.size())};
}

template <class T>
py::array_t<T> filled(const std::vector<py::ssize_t>& shape, T value) {
  py::array_t<T> array(shape);
  std::fill_n(array.mutable_data(), array.size(), value);
  return array;
}

Parameters parameters_of(const py::dict& arrays, const Shape& shape, bool allow_avx512) {
  const Kernels* kernels = best_kernels(allow_avx512);
  require(kernels, "a processor with AVX2");
  require(std::min(shape.dim, shape.ffn_dim) > 0 && shape.dim % kBlock == 0 && shape.ffn_dim % kBlock == 0,
          "widths that are multiples of 64");
  return {*kernels, shape, [&arrays](const std::string& name, std::size_t size) -> const float* {
            if (!arrays.contains(name)) return nullptr;
            const py::object found = arrays[name.c_str()];
            require(py::isinstance<Floats>(found), name + " to be contiguous float32");
            const auto values = span_of(py::reinterpret_borrow<Floats>(found));
            require(values.size() == size, name + " to have " + std::to_string(size) + " values");
            return values.data();
          }};
}

void check_clip(const Floats& states, const Floats& log_counts, int dim) {
  require(states.ndim() == 2 && states.shape(1) == dim && states.shape(0) == log_counts.size() && states.size(),
          "a state and a count for each frame");
}

Floats encode(const Encoder& encoder, const Floats& inputs, const Floats& log_counts, int threads) {
  check_clip(inputs, log_counts, encoder.dim());
  Floats states({inputs.shape(0), inputs.shape(1)}, inputs.data());
  {
    const py::gil_scoped_release without_gil;
    encoder.encode(states.mutable_data(), span_of(log_counts), threads);
  }
  return states;
}

std::unique_ptr<Decoding> start(const Decoder& decoder, const py::iterable& clips, int threads) {
  auto decoding = std::make_unique<Decoding>(decoder, std::max(1, threads));
  for (const py::handle clip : clips) {
    const auto [states, log_counts] = clip.cast<std::pair<Floats, Floats>>();
    check_clip(states, log_counts, decoder.shape.dim);
    const py::gil_scoped_release without_gil;
    decoding->add_clip(states.data(), span_of(log_counts));
  }
  return decoding;
}

void feed(Decoding& decoding, const Floats& embeddings) {
  require(embeddings.size() == decoding.clips() * decoding.width() * decoding.decoder().shape.dim,
          "a token for each beam");
  const py::gil_scoped_release without_gil;
  decoding.feed(embeddings.data());
}

void keep(Decoding& decoding, const Integers& clips, const Integers& parents) {
  require(parents.ndim() == 2 && parents.shape(0) == clips.size(), "parents for each clip");
  decoding.keep(span_of(clips), span_of(parents), static_cast<int>(parents.shape(1)));
}

Floats logits(Decoding& decoding) {
  const py::ssize_t vocabulary = decoding.decoder().vocabulary;
  Floats result = filled<float>({decoding.clips(), decoding.width(), vocabulary}, -INFINITY);
  {
    const py::gil_scoped_release without_gil;
    float* rows = result.mutable_data();
    decoding.with_logits([&](int beam, float* logits) { std::copy_n(logits, vocabulary, rows + beam * vocabulary); });
  }
  return result;
}

// Only the tokens that have a penalty are considered. `favoured` is (clips, beams, tokens).
py::tuple next_tokens(Decoding& decoding, const Floats& penalties, py::ssize_t count, const Integers& favoured) {
  const py::ssize_t clips = decoding.clips(), width = decoding.width();
  require(0 < count && count <= penalties.size() && penalties.size() <= decoding.decoder().vocabulary,
          "no more tokens than there are");
  require(favoured.ndim() == 3 && favoured.shape(0) == clips && favoured.shape(1) == width, "tokens for each beam");
  const auto is_token = [&](std::int64_t token) { return 0 <= token && token < penalties.size(); };
  require(std::ranges::all_of(span_of(favoured), is_token), "tokens of text");
  const py::ssize_t favoured_count = favoured.shape(2);
  Integers tokens = filled<std::int64_t>({clips, width, count}, 0);
  Floats log_probs = filled<float>({clips, width, count}, -INFINITY);
  Floats favoured_log_probs = filled<float>({clips, width, favoured_count}, -INFINITY);
  {
    const py::gil_scoped_release without_gil;
    std::vector<float> padded(penalties.data(), penalties.data() + penalties.size());
    padded.resize(blocks_for(static_cast<int>(padded.size())) * kBlock, -INFINITY);
    decoding.with_logits([&](int beam, float* logits) {
      const std::span likeliest(tokens.mutable_data() + beam * count, count);
      const float normaliser = rank_tokens(decoding.decoder().kernels, logits, padded, likeliest);
      const auto log_prob = [&](std::int64_t token) { return logits[token] - normaliser; };
      std::ranges::transform(likeliest, log_probs.mutable_data() + beam * count, log_prob);
      std::ranges::transform(span_of(favoured).subspan(beam * favoured_count, favoured_count),
                             favoured_log_probs.mutable_data() + beam * favoured_count, log_prob);
    });
  }
  return py::make_tuple(tokens, log_probs, favoured_log_probs);
}

}  // namespace

void bind_whisper(py::module_& module) {
  module.attr("WHISPER_HEAD_DIM") = kHeadDim;
  module.attr("HAS_WHISPER_KERNELS") = best_kernels(false) != nullptr;
  py::class_<Encoder>(module, "WhisperEncoder")
      .def(py::init([](const py::dict& arrays, int layers, int dim, int ffn_dim, float epsilon, bool allow_avx512) {
        return std::make_unique<Encoder>(parameters_of(arrays, {layers, dim, ffn_dim, epsilon}, allow_avx512));
      }))
      .def("encode", encode);
  py::class_<Decoding>(module, "WhisperDecoding")
      .def("feed", feed)
      .def("keep", keep)
      .def("logits", logits)
      .def("next_tokens", next_tokens);
  py::class_<Decoder, std::shared_ptr<Decoder>>(module, "WhisperDecoder")
      .def(py::init([](const py::dict& arrays, int layers, int dim, int ffn_dim, float epsilon, bool allow_avx512,
                       int vocabulary) {
        require(vocabulary > 0, "a vocabulary");
        return std::make_shared<Decoder>(parameters_of(arrays, {layers, dim, ffn_dim, epsilon}, allow_avx512),
                                         vocabulary);
      }))
      .def("start", start, py::keep_alive<0, 1>());
}
