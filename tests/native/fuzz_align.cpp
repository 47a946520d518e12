// libFuzzer target for the aligner. scripts/sanitize.sh builds and runs it.
//
// An input is tried as JSON lines, and also as raw parts: options, eight entity bounds, and two texts of
// vocabulary numbers and bytes, which reaches the rules far sooner than mutated JSON would.
#include <cstdlib>

#include "align/error_counts.h"
#include "align/render.h"
#include "align/row_reader.h"
#include "align/transfer.h"

using namespace arnlu::align;

namespace {

constexpr std::u32string_view kVocabulary[] = {
    U"one ",   U"twenty ",    U"hundred ", U"million ", U"a ",     U"and ",   U"oh ",     U"double ",   U"point ",
    U"half ",  U"may ",       U"fifth ",   U"dollars ", U"cents ", U"uh ",    U"<unk> ",  U"III ",      U"Dr ",
    U"dot ",   U"past ",      U"İ",        U"ß",        U"\u0301", U"\u200d", U"北",      U"👍",        U"ﷺ",
    U"ـ",      U"€",          U"½",        U"’",        U"한",     U"−",      U"sierra ", U"november ", U"mm ",
    U"minus ", U"amp hours ", U"°",        U"1.",       U"x.com",  U"$-"};

void require(bool holds) {
  if (!holds) std::abort();
}

void run(const Row& row, std::uint8_t flags, std::vector<Transfer>& transfers) {
  transfers.assign(row.entities.size(), {});
  Transferrer({(flags & 3) == 3, {flags & 4 ? Language::kGerman : Language::kEnglish}, flags & 8 ? 0.75f : 0})
      .transfer(row, transfers);
  for (std::size_t i = 0; i < transfers.size(); ++i) {
    const auto [fate, span, score] = transfers[i];
    if (fate != Fate::kKept) continue;
    require(span.begin >= 0 && !span.empty() && span.end <= row.asr.size && score >= 0 && score <= 1);
    for (std::size_t k = 0; k < transfers.size(); ++k) {
      if (transfers[k].fate != Fate::kKept) continue;
      const Range a = row.entities[i].characters, b = row.entities[k].characters, other = transfers[k].characters;
      if (a.end <= b.begin) require(span.end <= other.begin);
      if (a.begin <= b.begin && b.end <= a.end) require(span.begin <= other.begin && other.end <= span.end);
    }
  }
  ErrorCounter counter(flags & 16 ? Comparison::kSpoken : Comparison::kVerbatim);
  counter.add(row);
  require(counter.total.substitutions + counter.total.deletions <= counter.total.words);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  std::vector<Transfer> transfers;
  try {
    RowReader reader;
    std::string out;
    reader.for_each_row({reinterpret_cast<const char*>(data), size}, [&](const Row& row) {
      run(row, 0, transfers);
      render_row(reader.input_fields(), row.entities, transfers, reader.labels(), out);
    });
  } catch (const BadLine&) {
  }
  if (size < 10) return 0;

  std::vector<std::uint32_t> sides[2];
  for (std::size_t at = 9, side = 0; at < size; ++at) {
    if (data[at] == 0) {
      side ^= 1;
    } else if (data[at] < 0x80) {
      sides[side].push_back(data[at]);
    } else {  // the top quarter goes to both sides, which gives them matches
      for (const char32_t code : kVocabulary[data[at] % std::size(kVocabulary)]) {
        sides[side].push_back(code);
        if (data[at] >= 0xc0) sides[side ^ 1].push_back(code);
      }
    }
  }
  const auto text = [&](int side) { return Text{sides[side].data(), static_cast<int>(sides[side].size()), 4, false}; };
  std::vector<Entity> entities;
  for (int at = 1; at < 9 && text(0).size; at += 2) {
    const int begin = data[at] % text(0).size;
    entities.push_back({{begin, begin + 1 + data[at + 1] % (text(0).size - begin)}, 0});
  }
  run({text(0), text(1), entities}, data[0], transfers);
  return 0;
}
