#include "whisper/layers.h"

#include <algorithm>
#include <stdexcept>

#include "kernels/simd.h"
#include "parallel.h"

namespace arnlu::whisper {
namespace {

// Less work than this does not pay for starting a thread. Reading a weight costs as much as using it on several rows.
constexpr std::size_t kProductsForThread = 1 << 24, kRowsForReading = 10;

std::vector<float> copied(const Parameters& parameters, const std::string& name) {
  const float* values = parameters.find(name, parameters.shape.dim);
  if (!values) throw std::invalid_argument("there is no " + name);
  return {values, values + parameters.shape.dim};
}

}  // namespace

const Kernels* best_kernels([[maybe_unused]] bool allow_avx512) {
#ifdef __x86_64__
  const losses::Simd best = losses::best_simd();
  if (allow_avx512 && best == losses::Simd::kAvx512 && __builtin_cpu_supports("avx512vnni")) return &kAvx512Kernels;
  if (best >= losses::Simd::kAvx2) return &kAvx2Kernels;
#endif
  return nullptr;
}

Parameters Parameters::within(const std::string& prefix) const {
  return {kernels, shape,
          [=, outer = find](const std::string& name, std::size_t size) { return outer(prefix + name, size); }};
}

LayerNorm::LayerNorm(const Parameters& parameters, const std::string& name)
    : kernels_(&parameters.kernels),
      gain_(copied(parameters, name + ".weight")),
      bias_(copied(parameters, name + ".bias")),
      epsilon_(parameters.shape.epsilon) {}

void LayerNorm::operator()(const float* input, float* output) const {
  kernels_->layer_norm(input, static_cast<int>(gain_.size()), gain_.data(), bias_.data(), epsilon_, output);
}

Quantised::Quantised(const Kernels& kernels, const float* input, int rows, int width, const LayerNorm* norm)
    : levels_(std::size_t(rows) * width), ranges_(rows), width_(width) {
  const Buffer<float> normed(width);
  for (std::size_t row = 0; row < ranges_.size(); ++row, input += width) {
    if (norm) (*norm)(input, normed.get());
    ranges_[row] = kernels.quantise_input(norm ? normed.get() : input, width, levels_.get() + row * width);
  }
}

Linear::Linear(const Parameters& parameters, const std::vector<std::string>& names, int inputs, int outputs)
    : kernels_(&parameters.kernels),
      inputs_(inputs),
      scales_(blocks_for(outputs * static_cast<int>(names.size())) * kBlock),
      sums_(scales_.size()),
      biases_(scales_.size()),
      levels_(scales_.size() * inputs) {
  std::fill_n(levels_.get() + (scales_.size() - kBlock) * inputs, kBlock * inputs, 0);  // the last may not be full
  std::size_t column = 0;
  for (const std::string& name : names) {
    const float* weights = parameters.find(name + ".weight", std::size_t(inputs) * outputs);
    if (!weights) throw std::invalid_argument("there is no " + name);
    if (const float* biases = parameters.find(name + ".bias", outputs)) std::copy_n(biases, outputs, &biases_[column]);
    for (int output = 0; output < outputs; ++output, ++column, weights += inputs) {
      std::int8_t* levels = levels_.get() + column / kPanel * kPanel * inputs + column % kPanel * 4;
      scales_[column] = kernels_->quantise_weights(weights, inputs, levels, &sums_[column]);
    }
  }
}

void Linear::operator()(const Quantised& input, Finish finish, float* output, int threads) const {
  const QuantisedRows rows = input.rows();
  const std::size_t blocks = width() / kBlock, products = (rows.count + kRowsForReading) * inputs_ * width();
  const std::size_t parts = std::clamp<std::size_t>(products / kProductsForThread, 1, threads);
  parallel_for(parts, parts, [&](std::size_t part) {
    for (std::size_t block = blocks * part / parts; block < blocks * (part + 1) / parts; ++block) {
      const std::size_t column = block * kBlock;
      const WeightBlock weights{levels_.get() + column * inputs_, &scales_[column], &sums_[column], &biases_[column]};
      kernels_->multiply(rows, weights, finish, output + column, width());
    }
  });
}

Layer::Layer(const Parameters& parameters)
    : kernels(parameters.kernels),
      shape(parameters.shape),
      attention_norm(parameters, "self_attn_layer_norm"),
      ffn_norm(parameters, "final_layer_norm"),
      in_proj(parameters, {"self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"}, shape.dim, shape.dim),
      out_proj(parameters, {"self_attn.out_proj"}, shape.dim, shape.dim),
      ffn_up(parameters, {"fc1"}, shape.dim, shape.ffn_dim),
      ffn_down(parameters, {"fc2"}, shape.ffn_dim, shape.dim) {}

void Layer::project(const float* states, int rows, float* projected, int threads) const {
  in_proj({kernels, states, rows, shape.dim, &attention_norm}, Finish::kStore, projected, threads);
}

void Layer::add_attended(const float* attended, int rows, float* states, int threads) const {
  out_proj({kernels, attended, rows, shape.dim}, Finish::kAdd, states, threads);
}

void Layer::add_feed_forward(float* states, int rows, int threads) const {
  const Matrix hidden(rows, shape.ffn_dim);
  ffn_up({kernels, states, rows, shape.dim, &ffn_norm}, Finish::kGelu, hidden[0], threads);
  ffn_down({kernels, hidden[0], rows, shape.ffn_dim}, Finish::kAdd, states, threads);
}

FrameCache::FrameCache(const Kernels& kernels, const Shape& shape, std::span<const float> log_counts)
    : kernels_(&kernels),
      dim_(shape.dim),
      frames_(static_cast<int>(log_counts.size())),
      blocks_(blocks_for(frames_)),
      bias_(blocks_ * kBlock, kExcluded),
      packed_(2 * shape.heads() * blocks_) {
  std::copy(log_counts.begin(), log_counts.end(), bias_.begin());
}

void FrameCache::store(int block, const float* keys, int stride) {
  const int frames = std::min(kBlock, frames_ - block * kBlock);
  for (int head = 0; head < dim_ / kHeadDim; ++head, keys += kHeadDim) {
    kernels_->remember(keys, keys + dim_, stride, frames, keys_of(head)[block], keys_of(head)[blocks_ + block]);
  }
}

void FrameCache::attend(int head, const float* queries, int stride, int count, float* attended) const {
  const Buffer<float> scores(kMostQueries * bias_.size());
  const Memory memory{keys_of(head), keys_of(head) + blocks_, bias_.data(), blocks_};
  kernels_->attend(queries + head * kHeadDim, stride, count, memory, scores.get(), attended + head * kHeadDim, dim_);
}

}  // namespace arnlu::whisper
