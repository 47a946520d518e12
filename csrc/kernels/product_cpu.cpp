#include <memory>

#include "kernels/functions.h"
#include "kernels/product.h"
#include "kernels/threads.h"

namespace arnlu::losses {
namespace {

constexpr std::int64_t kPanelWords = 768;  // so that a panel stays in the second-level cache
constexpr std::int64_t kRowGroup = 48;     // whole blocks and whole tiles
static_assert(kRowGroup % kBlock == 0 && kRowGroup % kTileRows == 0 && kPanelWords % kBlock == 0);

struct alignas(64) Block {
  float words[kBlock];
};

const ProductTiles* tiles_for([[maybe_unused]] Simd wanted, [[maybe_unused]] bool in_bf16) {
#ifdef __x86_64__
  const Simd simd = std::min(wanted, best_simd());
  if (simd == Simd::kAvx512 && __builtin_cpu_supports("avx512bf16")) return in_bf16 ? &kBFloat16Tiles : &kAvx512Tiles;
  if (simd >= Simd::kAvx2 && !in_bf16) return &kAvx2Tiles;
#endif
  return nullptr;
}

// An odd number of cache lines to a row keeps a tile's rows out of one another's sets.
std::int64_t row_stride(std::int64_t words) { return (divided_up(words, kBlock) | 1) * kBlock; }

struct Range {
  std::int64_t begin, end;
};

Range part_of(std::int64_t count, std::int64_t part, std::int64_t parts) {
  return {count * part / parts, count * (part + 1) / parts};
}

Upcoming memory_of(const Factor& factor, const Patch& patch, const ProductTiles& tiles) {
  const std::int64_t first_value = patch.first_word * tiles.values_in_word;
  const std::int64_t values = std::min(patch.words * tiles.values_in_word, factor.depth - first_value);
  const std::int64_t lines = std::min(patch.lines, factor.lines - patch.first_line);
  const float* corner = factor.data + patch.first_line * factor.line_stride + first_value * factor.depth_stride;
  if (factor.depth_stride == 1) return {corner, lines, values, factor.line_stride};
  return {corner, values, lines, factor.depth_stride};
}

// Row groups are shared out too where whole panels would leave threads idle. Each share packs its panel again.
std::int64_t row_shares(std::int64_t panels, std::int64_t groups, int threads) {
  std::int64_t best = 1, least_cost = INT64_MAX;
  for (std::int64_t shares = 1; shares <= std::min<std::int64_t>(groups, threads); ++shares) {
    const std::int64_t cost = divided_up(panels * shares, threads) * (divided_up(groups, shares) + 1);
    if (cost < least_cost) best = shares, least_cost = cost;
  }
  return best;
}

// GELU or the gains, on a panel of the output that has just been computed.
void finish(Simd simd, const ProductProblem& problem, Range rows, std::int64_t column, int columns) {
  vectorised(simd, [&]() ARNLU_LOOP {
    for (std::int64_t row = rows.begin; row < rows.end; ++row) {
      const std::int64_t at = row * problem.right.lines + column;
      float* __restrict out = problem.out + at;
      if (problem.gelu_slopes) {
        float* __restrict slopes = problem.gelu_slopes + at;
        for (int i = 0; i < columns; ++i) {
          const ValueAndSlope activated = gelu(out[i]);
          out[i] = activated.value;
          slopes[i] = activated.slope;
        }
      }
      if (problem.gains) {
        const float* __restrict gains = problem.gains + at;
        for (int i = 0; i < columns; ++i) out[i] *= gains[i];
      }
    }
  });
}

}  // namespace

bool has_product(Simd simd, bool in_bf16) { return tiles_for(simd, in_bf16); }

bool is_amd() {
#ifdef __x86_64__
  return __builtin_cpu_is("amd");
#else
  return false;
#endif
}

void product(const Cpu& cpu, const ProductProblem& problem) {
  const Factor &left = problem.left, &right = problem.right;
  const ProductTiles* tiles = tiles_for(cpu.simd, problem.in_bf16);
  if (!tiles) throw std::invalid_argument("this processor has no kernel for the product");
  const std::int64_t rows = left.lines, columns = right.lines, words = divided_up(left.depth, tiles->values_in_word);
  const std::int64_t groups = divided_up(rows, kRowGroup), panels = divided_up(columns, kPanelColumns);
  const std::int64_t shares = row_shares(panels, groups, cpu.threads);

  const std::int64_t most_words = row_stride(std::min(words, kPanelWords));
  const std::int64_t left_size = groups * kRowGroup * most_words, panel_size = kPanelColumns * most_words;
  const std::unique_ptr<Block[]> scratch(new Block[(left_size + cpu.threads * panel_size) / kBlock]);
  float* const packed_left = reinterpret_cast<float*>(scratch.get());
  if (problem.row_sums) std::fill_n(problem.row_sums, rows, 0.f);

  for (std::int64_t word = 0; word < words; word += kPanelWords) {
    const std::int64_t panel_words = std::min(kPanelWords, words - word), stride = row_stride(panel_words);
    const auto panel_at = [&](std::int64_t column) { return Patch{column, kPanelColumns, word, panel_words}; };
    on_torch_threads(cpu.threads, cpu.threads, [&](std::int64_t part, int) {
      const Range part_groups = part_of(groups, part, cpu.threads);
      const std::int64_t row = part_groups.begin * kRowGroup, end_row = part_groups.end * kRowGroup;
      float* const packed = packed_left + row * stride;
      tiles->pack_left(left, {row, end_row - row, word, panel_words}, packed, stride);
      if (problem.row_sums) {
        tiles->add_row_sums(packed, stride, std::min(rows, end_row) - row, panel_words, problem.row_sums + row);
      }
    });
    // Each thread has a fixed run of tasks, so that it knows which panel to fetch next.
    on_torch_threads(cpu.threads, cpu.threads, [&](std::int64_t part, int worker) {
      float* const panel = packed_left + left_size + worker * panel_size;
      const Range tasks = part_of(panels * shares, part, cpu.threads);
      for (std::int64_t task = tasks.begin; task < tasks.end; ++task) {
        const Range task_groups = part_of(groups, task / panels, shares);
        const std::int64_t row = task_groups.begin * kRowGroup, column = task % panels * kPanelColumns;
        const std::int64_t end_row = std::min(rows, task_groups.end * kRowGroup);
        const int width = std::min<std::int64_t>(kPanelColumns, columns - column);
        const Patch next_panel = panel_at((task + 1) % panels * kPanelColumns);
        tiles->pack_right(right, panel_at(column), panel, kPanelColumns);
        tiles->multiply({.left = packed_left + row * stride,
                         .left_stride = stride,
                         .right = panel,
                         .bias = problem.bias ? problem.bias + column : nullptr,
                         .out = problem.out + row * columns + column,
                         .out_stride = columns,
                         .rows = end_row - row,
                         .columns = width,
                         .words = panel_words,
                         .accumulates = word > 0,
                         .upcoming = task + 1 < tasks.end ? memory_of(right, next_panel, *tiles) : Upcoming{}});
        if (word + panel_words == words) finish(cpu.simd, problem, {row, end_row}, column, width);
      }
    });
  }
}

}  // namespace arnlu::losses
