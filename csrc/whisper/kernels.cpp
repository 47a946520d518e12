// Compiled once with AVX2, and once with AVX-512 and its 8-bit dot products (VNNI). The standard library's templates
// must stay out of this file: the linker could pick the AVX-512 copy of one for the whole extension.
#include "whisper/kernels.h"

#include <immintrin.h>

namespace arnlu::whisper {
namespace {

#ifdef __AVX512VNNI__
constexpr int kLanes = 16, kProductRows = 6, kProductVectors = 4, kHalfVectors = 2;
#else
constexpr int kLanes = 8, kProductRows = 5, kProductVectors = 2, kHalfVectors = 1;
#endif

#define INLINE inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 8")

template <class T, int kCount = kLanes>
struct VectorOf {
  typedef T Type __attribute__((vector_size(kCount * sizeof(T))));
};
using Floats = VectorOf<float>::Type;
using Ints = VectorOf<std::int32_t>::Type;
using Words = VectorOf<std::uint32_t>::Type;

template <class Value = Floats>
INLINE Value load(const void* source) {
  Value value;
  __builtin_memcpy(&value, source, sizeof value);
  return value;
}

template <class Value>
INLINE void store(void* target, Value value) {
  __builtin_memcpy(target, &value, sizeof value);
}

#ifdef __AVX512VNNI__
// Each lane gains the dot product of its four unsigned inputs and four signed weights.
INLINE void add_dot_products(Ints& sums, Ints inputs, Ints weights) {
  // With the intrinsic, GCC 12 copies each sum between registers at every step.
  asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(inputs), "v"(weights));
}

INLINE void store_low_bytes(void* target, Ints values) {
  store(target, __builtin_convertvector(values, VectorOf<std::int8_t>::Type));
}
#else
INLINE void add_dot_products(Ints& sums, Ints inputs, Ints weights) {
  const __m256i pairs = _mm256_maddubs_epi16(__m256i(inputs), __m256i(weights));
  asm("vpaddd %1, %0, %0" : "+x"(sums) : "x"(_mm256_madd_epi16(pairs, _mm256_set1_epi16(1))));
}

INLINE void store_low_bytes(void* target, Ints values) {
  const Ints fours = Ints(_mm256_shuffle_epi8(__m256i(values), _mm256_set1_epi32(0x0c080400)));
  store(target, VectorOf<std::int32_t, 2>::Type{fours[0], fours[4]});
}
#endif

INLINE Floats all(float value) { return value - Floats{}; }

template <class Value>
INLINE Value larger(Value a, Value b) {
  return a > b ? a : b;
}

template <class Value>
INLINE Value smaller(Value a, Value b) {
  return a < b ? a : b;
}

template <class Vector, class Combine>
INLINE float reduce(Vector values, Combine combine) {
  if constexpr (sizeof values == 4 * sizeof(float)) {
    return combine(combine(values[0], values[2]), combine(values[1], values[3]));
  } else {
    using Half = typename VectorOf<float, sizeof values / sizeof(float) / 2>::Type;
    const char* bytes = reinterpret_cast<const char*>(&values);
    return reduce(combine(load<Half>(bytes), load<Half>(bytes + sizeof(Half))), combine);
  }
}

INLINE float sum_of(Floats values) {
  return reduce(values, [](auto a, auto b) { return a + b; });
}

INLINE float largest_of(Floats values) {
  return reduce(values, [](auto a, auto b) { return larger(a, b); });
}

constexpr float kRounder = 12582912;  // adding 1.5 * 2^23 leaves the nearest integer in the low bits

// As 2^n times a Taylor series, to 1 part in 20,000. Small results stop short of the slow subnormal numbers.
INLINE Floats exponential(Floats x) {
  x = larger(x, all(-60));
  const Floats shifted = x * 1.44269504f + kRounder;
  const Floats r = x - (shifted - kRounder) * 0.693147181f;
  const Floats series = 1 + r * (1 + r * (0.5f + r * (1 / 6.f + r * (1 / 24.f))));
  return Floats(Words(series) + (Words(shifted) << 23));
}

// The tanh form, which is nearer to the exact one than a step of the next layer's input.
INLINE Floats gelu(Floats x) { return x / (1 + exponential(smaller(x * (-1.5957691f - 0.0713548f * x * x), all(60)))); }

// Calls body.operator()<kRows>(first) on runs of at most kMost rows.
template <int kMost, class Body>
INLINE void in_runs(int first, int end, const Body& body) {
  for (; first + kMost <= end; first += kMost) body.template operator()<kMost>(first);
  if constexpr (kMost > 1) in_runs<kMost - 1>(first, end, body);
}

float quantise_weights(const float* weights, int width, std::int8_t* levels, float* sum) {
  Floats peaks = all(1e-20f), sums{};
  for (int i = 0; i < width; i += kLanes) peaks = larger(peaks, larger(load(weights + i), -load(weights + i)));
  const float scale = largest_of(peaks) / kLargestWeight;
  for (int i = 0; i < width; i += kLanes) {
    const Floats shifted = load(weights + i) * (1 / scale) + kRounder;
    sums += shifted - kRounder;
    std::int32_t fours[kLanes / 4];
    store_low_bytes(fours, Ints(shifted));
    UNROLLED for (int four = 0; four < kLanes / 4; ++four) store(levels + (i + 4 * four) * kPanel, fours[four]);
  }
  *sum = sum_of(sums) * scale;
  return scale;
}

InputRange quantise_input(const float* input, int width, std::uint8_t* levels) {
  Floats lows = load(input), highs = lows;
  for (int i = kLanes; i < width; i += kLanes) {
    lows = smaller(lows, load(input + i));
    highs = larger(highs, load(input + i));
  }
  // Zero is a level, or the many inputs that a GELU has put near it would all be wrong in the same direction.
  const float low = -largest_of(-lows), scale = larger(largest_of(highs) - low, 1e-20f) / 254;
  const float offset = __builtin_floorf(low / scale) * scale;
  for (int i = 0; i < width; i += kLanes) {
    store_low_bytes(levels + i, Ints((load(input + i) - offset) * (1 / scale) + kRounder));
  }
  return {offset, scale};
}

template <int kRows>
void multiply_tile(const QuantisedRows& input, int first_row, const WeightBlock& weights, int first_column,
                   Finish finish, float* output, int stride) {
  const std::int64_t width = input.width;
  const std::uint8_t* inputs = input.levels + first_row * width;
  Ints sums[kRows][kProductVectors] = {};
  for (std::int64_t i = 0; i < width; i += 4) {
    Ints columns[kProductVectors];
    UNROLLED for (int vector = 0; vector < kProductVectors; ++vector) {
      const int panel = vector * kLanes / kPanel, lane = vector * kLanes % kPanel;
      const std::int8_t* levels = weights.levels + (first_column + panel * kPanel) * width + i * kPanel + lane * 4;
      columns[vector] = load<Ints>(levels);
    }
    UNROLLED for (int row = 0; row < kRows; ++row) {
      const Ints four = load<std::int32_t>(inputs + row * width + i) + Ints{};
      UNROLLED for (int vector = 0; vector < kProductVectors; ++vector) {
        add_dot_products(sums[row][vector], four, columns[vector]);
      }
    }
  }
  Ints totals[kRows][kProductVectors];  // a copy to loop over, so that the sums can stay in registers
  UNROLLED for (int row = 0; row < kRows; ++row) {
    UNROLLED for (int vector = 0; vector < kProductVectors; ++vector) totals[row][vector] = sums[row][vector];
  }
  for (int row = 0; row < kRows; ++row) {
    const InputRange range = input.ranges[first_row + row];
    UNROLLED for (int vector = 0; vector < kProductVectors; ++vector) {
      const int column = first_column + vector * kLanes;
      float* target = output + std::int64_t{first_row + row} * stride + column;
      const Floats products = __builtin_convertvector(totals[row][vector], Floats) * load(weights.scales + column);
      const Floats result =
          products * range.scale + (load(weights.sums + column) * range.offset + load(weights.biases + column));
      store(target, finish == Finish::kGelu ? gelu(result) : finish == Finish::kAdd ? load(target) + result : result);
    }
  }
}

void multiply(const QuantisedRows& input, const WeightBlock& weights, Finish finish, float* output, int stride) {
  for (int column = 0; column < kBlock; column += kProductVectors * kLanes) {
    in_runs<kProductRows>(0, input.count, [&]<int kRows>(int row) {
      multiply_tile<kRows>(input, row, weights, column, finish, output, stride);
    });
  }
}

void layer_norm(const float* input, int width, const float* gain, const float* bias, float epsilon, float* output) {
  Floats sums{}, squares{};
  for (int i = 0; i < width; i += kLanes) sums += load(input + i);
  const float mean = sum_of(sums) / width;
  for (int i = 0; i < width; i += kLanes) squares += (load(input + i) - mean) * (load(input + i) - mean);
  const float scale = 1 / __builtin_sqrtf(sum_of(squares) / width + epsilon);
  for (int i = 0; i < width; i += kLanes) {
    store(output + i, (load(input + i) - mean) * scale * load(gain + i) + load(bias + i));
  }
}

constexpr int kHalf = kBlock / 2;

INLINE Words paired(Floats low, Floats high) {
  return (Words(low) + 0x8000) >> 16 | ((Words(high) + 0x8000) & 0xffff0000);
}

void remember(const float* keys, const float* values, int stride, int frames, HalfBlock& packed_keys,
              HalfBlock& packed_values) {
  const auto read = [&](const float* matrix, int frame, int dim) {
    return frame < frames ? load(matrix + frame * stride + dim) : Floats{};
  };
  for (int frame = 0; frame < kHalf; ++frame) {
    std::uint32_t column[kHeadDim];
    for (int dim = 0; dim < kHeadDim; dim += kLanes) {
      store(column + dim, paired(read(keys, frame, dim), read(keys, frame + kHalf, dim)));
    }
    UNROLLED for (int dim = 0; dim < kHeadDim; ++dim) packed_keys.words[dim][frame] = column[dim];
  }
  for (int frame = 0; frame < kBlock; ++frame) {
    for (int dim = 0; dim < kHalf; dim += kLanes) {
      store(&packed_values.words[frame][dim], paired(read(values, frame, dim), read(values, frame, dim + kHalf)));
    }
  }
}

// Rows of kBlock: output = start + left * right.
template <int kRows>
INLINE void multiply_half(const float* left, int left_stride, const HalfBlock& right, const float* start,
                          int start_stride, float* output, int output_stride) {
  for (int first = 0; first < kHalf; first += kHalfVectors * kLanes) {
    const auto column = [&](int vector) { return first + vector / 2 * kLanes + vector % 2 * kHalf; };
    Floats sums[kRows][2 * kHalfVectors];
    UNROLLED for (int row = 0; row < kRows; ++row) {
      UNROLLED for (int vector = 0; vector < 2 * kHalfVectors; ++vector) {
        sums[row][vector] = load(start + row * start_stride + column(vector));
      }
    }
    for (int i = 0; i < kBlock; ++i) {
      Floats columns[2 * kHalfVectors];
      UNROLLED for (int vector = 0; vector < 2 * kHalfVectors; vector += 2) {
        const Words words = load<Words>(&right.words[i][column(vector)]);
        columns[vector] = Floats(words << 16);
        columns[vector + 1] = Floats(words & 0xffff0000);
      }
      UNROLLED for (int row = 0; row < kRows; ++row) {
        const Floats factor = all(left[row * left_stride + i]);
        UNROLLED for (int vector = 0; vector < 2 * kHalfVectors; ++vector) sums[row][vector] +=
            factor * columns[vector];
      }
    }
    UNROLLED for (int row = 0; row < kRows; ++row) {
      UNROLLED for (int vector = 0; vector < 2 * kHalfVectors; ++vector) {
        store(output + row * output_stride + column(vector), sums[row][vector]);
      }
    }
  }
}

// Makes scores into the weights of a softmax, and returns what they must be multiplied by to sum to 1.
INLINE float exponentiate(float* scores, int count) {
  Floats peaks = load(scores), sums{};
  for (int i = kLanes; i < count; i += kLanes) peaks = larger(peaks, load(scores + i));
  const float peak = largest_of(peaks);
  for (int i = 0; i < count; i += kLanes) {
    const Floats weights = exponential(load(scores + i) - peak);
    store(scores + i, weights);
    sums += weights;
  }
  return 1 / sum_of(sums);
}

constexpr float kScoreScale = 0.125f;  // 1 / sqrt(kHeadDim)

template <int kRows>
void attend_rows(const float* queries, int stride, const Memory& memory, float* scores, float* output,
                 int output_stride) {
  const int frames = memory.blocks * kBlock;
  alignas(64) float scaled[kRows * kHeadDim], attended[kRows * kHeadDim] = {};
  for (int row = 0; row < kRows; ++row) {
    for (int dim = 0; dim < kHeadDim; dim += kLanes) {
      store(scaled + row * kHeadDim + dim, load(queries + row * stride + dim) * kScoreScale);
    }
  }
  for (int block = 0; block < memory.blocks; ++block) {
    const int frame = block * kBlock;
    multiply_half<kRows>(scaled, kHeadDim, memory.keys[block], memory.bias + frame, 0, scores + frame, frames);
  }
  float normalisers[kRows];
  for (int row = 0; row < kRows; ++row) normalisers[row] = exponentiate(scores + row * frames, frames);
  for (int block = 0; block < memory.blocks; ++block) {
    multiply_half<kRows>(scores + block * kBlock, frames, memory.values[block], attended, kHeadDim, attended, kHeadDim);
  }
  for (int row = 0; row < kRows; ++row) {
    for (int dim = 0; dim < kHeadDim; dim += kLanes) {
      store(output + row * output_stride + dim, load(attended + row * kHeadDim + dim) * normalisers[row]);
    }
  }
}

void attend(const float* queries, int stride, int count, const Memory& memory, float* scratch, float* output,
            int output_stride) {
  in_runs<kMostQueries>(0, count, [&]<int kRows>(int row) {
    attend_rows<kRows>(queries + row * stride, stride, memory, scratch, output + row * output_stride, output_stride);
  });
}

void attend_to_tokens(const float* query, const float* const* tokens, int count, int key_offset, int value_offset,
                      float* scores, float* output) {
  for (int token = 0; token < count; ++token) {
    Floats products{};
    UNROLLED for (int dim = 0; dim < kHeadDim; dim += kLanes) {
      products += load(query + dim) * load(tokens[token] + key_offset + dim);
    }
    scores[token] = sum_of(products) * kScoreScale;
  }
  int padded = count;
  for (; padded % kLanes; ++padded) scores[padded] = kExcluded;
  const float normaliser = exponentiate(scores, padded);
  Floats sums[kHeadDim / kLanes] = {};
  for (int token = 0; token < count; ++token) {
    UNROLLED for (int dim = 0; dim < kHeadDim; dim += kLanes) {
      sums[dim / kLanes] += scores[token] * load(tokens[token] + value_offset + dim);
    }
  }
  UNROLLED for (int dim = 0; dim < kHeadDim; dim += kLanes) store(output + dim, sums[dim / kLanes] * normaliser);
}

void penalise(float* logits, const float* penalties, int blocks, float* peaks) {
  for (int block = 0; block < blocks; ++block, logits += kBlock, penalties += kBlock) {
    Floats peak = all(-__builtin_inff());
    UNROLLED for (int i = 0; i < kBlock; i += kLanes) {
      const Floats penalised = load(logits + i) + load(penalties + i);
      store(logits + i, penalised);
      peak = larger(penalised, peak);
    }
    peaks[block] = largest_of(peak);
  }
}

float sum_of_exponentials(const float* logits, float peak) {
  Floats sums{};
  UNROLLED for (int i = 0; i < kBlock; i += kLanes) sums += exponential(load(logits + i) - peak);
  return sum_of(sums);
}

}  // namespace

const Kernels ARNLU_KERNELS = {quantise_weights, quantise_input,   multiply, layer_norm,         remember,
                               attend,           attend_to_tokens, penalise, sum_of_exponentials};

}  // namespace arnlu::whisper
