// Nothing here may use an inline function of another header but the intrinsics: the linker could keep this file's
// copy of it for a processor that lacks the instructions.
#include "kernels/product_tiles.h"

#include <immintrin.h>

#include <cstring>

#define ARNLU_UNROLLED _Pragma("GCC unroll 16") for
#define ARNLU_INLINED inline __attribute__((always_inline))

namespace arnlu::losses {
namespace {

#ifdef __AVX512BF16__
using Vector = __m512;
constexpr int kTileVectors = 4;
ARNLU_INLINED Vector broadcast(float word) { return _mm512_set1_ps(word); }
ARNLU_INLINED Vector zip_low(Vector a, Vector b) {
  return _mm512_permutex2var_ps(a, _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23), b);
}
ARNLU_INLINED Vector zip_high(Vector a, Vector b) {
  return _mm512_permutex2var_ps(a, _mm512_setr_epi32(8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31), b);
}
#else
using Vector = __m256;
constexpr int kTileVectors = 2;
ARNLU_INLINED Vector broadcast(float word) { return _mm256_set1_ps(word); }
ARNLU_INLINED Vector zip_low(Vector a, Vector b) {
  return _mm256_permute2f128_ps(_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b), 0x20);
}
ARNLU_INLINED Vector zip_high(Vector a, Vector b) {
  return _mm256_permute2f128_ps(_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b), 0x31);
}
#endif

constexpr int kLanes = sizeof(Vector) / sizeof(float);
constexpr int kTileColumns = kTileVectors * kLanes;
constexpr int kCacheLine = 16;  // in floats
constexpr int kWordsToAPrefetch = 4;

ARNLU_INLINED Vector load(const float* from) {
  Vector values;
  std::memcpy(&values, from, sizeof values);
  return values;
}

ARNLU_INLINED void store(float* to, Vector values) { std::memcpy(to, &values, sizeof values); }

// Some values of one row of a matrix, with zeros for whatever lies outside the matrix.
struct Rows {
  const float* data;
  std::int64_t count, length, stride;

  ARNLU_INLINED Vector at(std::int64_t row, std::int64_t column) const {
    if (row < count && column + kLanes <= length) [[likely]]
      return load(data + row * stride + column);
    return at_edge(row, column);
  }

  __attribute__((noinline)) Vector at_edge(std::int64_t row, std::int64_t column) const {
    Vector values = {};
    if (row < count && column < length) {
      std::memcpy(&values, data + row * stride + column, (length - column) * sizeof(float));
    }
    return values;
  }
};

struct FloatWords {
  static constexpr int kValues = 1;
  ARNLU_INLINED static Vector ones() { return broadcast(1); }
  // Consecutive words of one line, where the rows are lines.
  ARNLU_INLINED static Vector of_line(const Rows& rows, std::int64_t line, std::int64_t word) {
    return rows.at(line, word);
  }
  // One word of consecutive lines, where the columns are lines.
  ARNLU_INLINED static Vector of_lines(const Rows& rows, std::int64_t line, std::int64_t word) {
    return rows.at(word, line);
  }
  ARNLU_INLINED static Vector multiply_add(Vector sum, Vector left, Vector right) { return sum + left * right; }
};

#ifdef __AVX512BF16__
struct PairWords {
  static constexpr int kValues = 2;
  ARNLU_INLINED static Vector rounded(Vector low, Vector high) { return (Vector)_mm512_cvtne2ps_pbh(high, low); }
  ARNLU_INLINED static Vector ones() { return rounded(broadcast(1), broadcast(1)); }
  ARNLU_INLINED static Vector of_line(const Rows& rows, std::int64_t line, std::int64_t word) {
    return rounded(rows.at(line, 2 * word), rows.at(line, 2 * word + kLanes));
  }
  ARNLU_INLINED static Vector of_lines(const Rows& rows, std::int64_t line, std::int64_t word) {
    const Vector even = rows.at(2 * word, line), odd = rows.at(2 * word + 1, line);
    return rounded(zip_low(even, odd), zip_high(even, odd));
  }
  ARNLU_INLINED static Vector multiply_add(Vector sum, Vector left, Vector right) {
    return _mm512_dpbf16_ps(sum, (__m512bh)left, (__m512bh)right);
  }
};
#endif

// A perfect shuffle, repeated log2(lanes) times, is a transposition.
ARNLU_INLINED void transpose(Vector (&block)[kLanes]) {
  ARNLU_UNROLLED(int width = 1; width < kLanes; width *= 2) {
    Vector zipped[kLanes];
    ARNLU_UNROLLED(int i = 0; i < kLanes / 2; ++i) {
      zipped[2 * i] = zip_low(block[i], block[i + kLanes / 2]);
      zipped[2 * i + 1] = zip_high(block[i], block[i + kLanes / 2]);
    }
    ARNLU_UNROLLED(int i = 0; i < kLanes; ++i) block[i] = zipped[i];
  }
}

// Writes [line][word], or with kWordMajor [word][line]. The factor is read in the order in which it lies in memory.
template <class Words, bool kWordMajor>
void pack(const Factor& factor, const Patch& patch, float* packed, std::int64_t stride) {
  const auto put = [&](Vector(&block)[kLanes], std::int64_t line, std::int64_t word) __attribute__((always_inline)) {
    float* corner = kWordMajor ? packed + word * stride + line : packed + line * stride + word;
    ARNLU_UNROLLED(int i = 0; i < kLanes; ++i) store(corner + i * stride, block[i]);
  };
  const auto [first_line, lines, first_word, words] = patch;
  Vector block[kLanes];
  if (factor.depth_stride == 1) {
    const Rows rows{factor.data, factor.lines, factor.depth, factor.line_stride};
    for (std::int64_t line = 0; line < lines; line += kLanes) {
      for (std::int64_t word = 0; word < words; word += kLanes) {
        ARNLU_UNROLLED(int i = 0; i < kLanes; ++i) {
          block[i] = Words::of_line(rows, first_line + line + i, first_word + word);
        }
        if constexpr (kWordMajor) transpose(block);
        put(block, line, word);
      }
    }
  } else {
    const Rows rows{factor.data, factor.depth, factor.lines, factor.depth_stride};
    for (std::int64_t word = 0; word < words; word += kLanes) {
      for (std::int64_t line = 0; line < lines; line += kLanes) {
        ARNLU_UNROLLED(int i = 0; i < kLanes; ++i) {
          block[i] = Words::of_lines(rows, first_line + line, first_word + word + i);
        }
        if constexpr (!kWordMajor) transpose(block);
        put(block, line, word);
      }
    }
  }
}

template <class Words>
void add_row_sums(const float* left, std::int64_t stride, std::int64_t rows, std::int64_t words, float* sums) {
  // With rows side by side, and then transposed, no sum runs across the lanes of a vector.
  for (std::int64_t row = 0; row < rows; row += kLanes) {
    Vector block[kLanes] = {};
    for (std::int64_t word = 0; word < words; word += kLanes) {
      ARNLU_UNROLLED(int i = 0; i < kLanes; ++i) {
        block[i] = Words::multiply_add(block[i], load(left + (row + i) * stride + word), Words::ones());
      }
    }
    transpose(block);
    Vector total = {};
    ARNLU_UNROLLED(int i = 0; i < kLanes; ++i) total += block[i];
    for (int i = 0; i < kLanes && row + i < rows; ++i) sums[row + i] += total[i];
  }
}

// Brings rows into the second-level cache a line at a time, which is slowly enough not to hold up the arithmetic.
struct Prefetcher {
  Upcoming rest;
  std::int64_t column = 0;

  ARNLU_INLINED bool has_more() const { return rest.rows > 0; }

  ARNLU_INLINED void fetch_line() {
    __builtin_prefetch(rest.data + column, 0, 2);
    column += kCacheLine;
    if (column >= rest.length) {
      column = 0;
      rest.data += rest.stride;
      --rest.rows;
    }
  }
};

template <class Words>
ARNLU_INLINED void multiply_tile(const PanelProduct& product, std::int64_t row, std::int64_t column,
                                 Prefetcher& prefetcher) {
  const std::int64_t out_stride = product.out_stride, left_stride = product.left_stride;
  const std::int64_t rows = product.rows - row, columns = product.columns - column;
  const bool is_whole = rows >= kTileRows && columns >= kTileColumns;
  float* const out = product.out + row * out_stride + column;
  if (is_whole) {
    ARNLU_UNROLLED(int r = 0; r < kTileRows; ++r) {
      ARNLU_UNROLLED(int v = 0; v < kTileVectors; ++v) __builtin_prefetch(out + r * out_stride + v * kLanes, 1);
    }
  }

  Vector sums[kTileRows][kTileVectors] = {};
  const float* left = product.left + row * left_stride;
  const float* next_left = left + kTileRows * left_stride;  // the next tile's rows, fetched meanwhile
  const float* right = product.right + column;
  const auto add_word = [&]() __attribute__((always_inline)) {
    Vector right_words[kTileVectors];
    ARNLU_UNROLLED(int v = 0; v < kTileVectors; ++v) right_words[v] = load(right + v * kLanes);
    ARNLU_UNROLLED(int r = 0; r < kTileRows; ++r) {
      const Vector left_word = broadcast(left[r * left_stride]);
      ARNLU_UNROLLED(int v = 0; v < kTileVectors; ++v) {
        sums[r][v] = Words::multiply_add(sums[r][v], left_word, right_words[v]);
      }
    }
    __builtin_prefetch(next_left, 0, 2);
    next_left += kTileRows;
    ++left;
    right += kPanelColumns;
  };
  const float* const end = left + product.words;
  while (prefetcher.has_more() && end - left >= kWordsToAPrefetch) {
    prefetcher.fetch_line();
    _Pragma("GCC unroll 1") for (int word = 0; word < kWordsToAPrefetch; ++word) add_word();
  }
  while (left < end) add_word();

  const float* const start = product.accumulates ? out : product.bias ? product.bias + column : nullptr;
  const std::int64_t start_stride = product.accumulates ? out_stride : 0;
  if (is_whole) {
    ARNLU_UNROLLED(int r = 0; r < kTileRows; ++r) {
      ARNLU_UNROLLED(int v = 0; v < kTileVectors; ++v) {
        const Vector sum = start ? sums[r][v] + load(start + r * start_stride + v * kLanes) : sums[r][v];
        store(out + r * out_stride + v * kLanes, sum);
      }
    }
    return;
  }
  float tile[kTileRows][kTileColumns];
  ARNLU_UNROLLED(int r = 0; r < kTileRows; ++r) {
    ARNLU_UNROLLED(int v = 0; v < kTileVectors; ++v) store(&tile[r][v * kLanes], sums[r][v]);
  }
  const std::int64_t width = columns < kTileColumns ? columns : kTileColumns;
  for (int r = 0; r < kTileRows && r < rows; ++r) {
    for (int c = 0; c < width; ++c) out[r * out_stride + c] = tile[r][c] + (start ? start[r * start_stride + c] : 0);
  }
}

template <class Words>
void multiply(const PanelProduct& product) {
  Prefetcher prefetcher{product.upcoming};
  for (std::int64_t row = 0; row < product.rows; row += kTileRows) {
    for (std::int64_t column = 0; column < product.columns; column += kTileColumns) {
      multiply_tile<Words>(product, row, column, prefetcher);
    }
  }
}

template <class Words>
constexpr ProductTiles kTilesOf{Words::kValues, pack<Words, false>, pack<Words, true>, add_row_sums<Words>,
                                multiply<Words>};

}  // namespace

#ifdef __AVX512BF16__
const ProductTiles kAvx512Tiles = kTilesOf<FloatWords>, kBFloat16Tiles = kTilesOf<PairWords>;
#else
const ProductTiles kAvx2Tiles = kTilesOf<FloatWords>;
#endif

}  // namespace arnlu::losses
