// The parts that Whisper's encoder and decoder share.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <new>
#include <span>
#include <string>
#include <vector>

#include "whisper/kernels.h"

namespace arnlu::whisper {

// The kernels for this processor, or null if it has no AVX2.
const Kernels* best_kernels(bool allow_avx512);

constexpr int blocks_for(int count) { return (count + kBlock - 1) / kBlock; }

// Uninitialised memory that starts on a cache line.
template <class T>
class Buffer {
 public:
  explicit Buffer(std::size_t size = 0) : data_(static_cast<T*>(::operator new(size * sizeof(T), kAlignment))) {}
  T* get() const { return data_.get(); }

 private:
  static constexpr std::align_val_t kAlignment{64};
  struct Free {
    void operator()(T* data) const { ::operator delete(data, kAlignment); }
  };
  std::unique_ptr<T, Free> data_;
};

// Rows of floats, one after another.
class Matrix {
 public:
  Matrix(int rows, int width) : data_(std::size_t(rows) * width), width_(width) {}
  float* operator[](int row) const { return data_.get() + std::size_t(row) * width_; }

 private:
  Buffer<float> data_;
  int width_;
};

struct Shape {
  int layers, dim, ffn_dim;
  float epsilon;  // of the layer norms
  int heads() const { return dim / kHeadDim; }
};

// Where a model's parameters come from, by their names in transformers. They are copied.
struct Parameters {
  const Kernels& kernels;
  Shape shape;
  std::function<const float*(const std::string& name, std::size_t size)> find;  // null for a bias that is not there

  Parameters within(const std::string& prefix) const;
};

class LayerNorm {
 public:
  LayerNorm(const Parameters& parameters, const std::string& name);
  void operator()(const float* input, float* output) const;

 private:
  const Kernels* kernels_;
  std::vector<float> gain_, bias_;
  float epsilon_;
};

// The input of a linear layer. Each row has its own range, so a row's result does not depend on its batch.
class Quantised {
 public:
  Quantised(const Kernels& kernels, const float* input, int rows, int width, const LayerNorm* norm = nullptr);
  QuantisedRows rows() const { return {levels_.get(), ranges_.data(), static_cast<int>(ranges_.size()), width_}; }

 private:
  Buffer<std::uint8_t> levels_;
  std::vector<InputRange> ranges_;
  int width_;
};

class Linear {
 public:
  // The named layers side by side, each with `outputs` columns.
  Linear(const Parameters& parameters, const std::vector<std::string>& names, int inputs, int outputs);
  // Of the output, in whole blocks.
  int width() const { return static_cast<int>(scales_.size()); }
  void operator()(const Quantised& input, Finish finish, float* output, int threads = 1) const;

 private:
  const Kernels* kernels_;
  int inputs_;
  std::vector<float> scales_, sums_, biases_;
  Buffer<std::int8_t> levels_;
};

// What every layer has: attention to its own input, and a feed-forward network.
struct Layer {
  explicit Layer(const Parameters& parameters);
  // Each row of `projected` gets a query, a key and a value.
  void project(const float* states, int rows, float* projected, int threads) const;
  void add_attended(const float* attended, int rows, float* states, int threads) const;
  void add_feed_forward(float* states, int rows, int threads) const;

  const Kernels& kernels;
  Shape shape;
  LayerNorm attention_norm, ffn_norm;
  Linear in_proj, out_proj, ffn_up, ffn_down;
};

// One layer's keys and values for the frames of one clip.
class FrameCache {
 public:
  FrameCache(const Kernels& kernels, const Shape& shape, std::span<const float> log_counts);
  // `keys` has a row for each frame of the block, with the frame's value just after its key.
  void store(int block, const float* keys, int stride);
  void attend(int head, const float* queries, int stride, int count, float* attended) const;

 private:
  HalfBlock* keys_of(int head) const { return packed_.get() + 2 * head * blocks_; }

  const Kernels* kernels_;
  int dim_, frames_, blocks_;
  std::vector<float> bias_;
  Buffer<HalfBlock> packed_;
};

}  // namespace arnlu::whisper
