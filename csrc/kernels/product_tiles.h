// The inner loops of a matrix product. product_tiles.cpp is compiled once for each instruction set.
//
// Both factors are first packed into 32-bit words. A word is one float, or two bf16 values that are neighbours along
// the depth, which is the dimension that is summed over.
#pragma once

#include <cstdint>

namespace arnlu::losses {

constexpr int kBlock = 16;         // packing fills whole blocks of this many lines and words, with zeros if need be
constexpr int kTileRows = 6;       // the rows whose sums are held in registers
constexpr int kPanelColumns = 64;  // the columns of the right factor that are packed together

// A line is a row of the left factor, or a column of the right one. One of the two strides is 1.
struct Factor {
  const float* data;
  std::int64_t lines, depth, line_stride, depth_stride;
};

struct Patch {
  std::int64_t first_line, lines, first_word, words;
};

// Rows of floats that will be needed next.
struct Upcoming {
  const float* data;
  std::int64_t rows, length, stride;
};

// out = (bias, or zero, or with `accumulates` out itself) + left right, for packed factors.
struct PanelProduct {
  const float* left;  // [row][word], padded to whole tiles
  std::int64_t left_stride;
  const float* right;  // [word][kPanelColumns]
  const float* bias;
  float* out;
  std::int64_t out_stride, rows, columns, words;
  bool accumulates;
  Upcoming upcoming;  // fetched from memory in the meantime
};

struct ProductTiles {
  int values_in_word;
  void (*pack_left)(const Factor& factor, const Patch& patch, float* packed, std::int64_t stride);
  void (*pack_right)(const Factor& factor, const Patch& patch, float* packed, std::int64_t stride);
  void (*add_row_sums)(const float* left, std::int64_t stride, std::int64_t rows, std::int64_t words, float* sums);
  void (*multiply)(const PanelProduct& product);
};

extern const ProductTiles kAvx2Tiles, kAvx512Tiles, kBFloat16Tiles;

}  // namespace arnlu::losses
