#include "bias/rough_sounds.h"

#include <algorithm>
#include <numeric>
#include <vector>

namespace arnlu::bias {

namespace {

constexpr std::string_view kSoundOfLetter = "apktafk asklmnapkrstafasas";  // from a to z; h has none
constexpr int kBand = 16;  // how far one text may run ahead of the other on the way

}  // namespace

void append_sounds(std::string& sounds, std::string_view word) {
  for (std::size_t index = 0; index < word.size(); ++index) {
    const char letter = word.substr(index).starts_with("ph") ? 'f' : word[index];
    const char sound = letter >= 'a' && letter <= 'z' ? kSoundOfLetter[letter - 'a'] : letter;
    if (sound != ' ' && !sounds.ends_with(sound)) sounds += sound;
  }
}

int edits_to_beginning(std::string_view sounds, std::string_view heard) {
  const auto shared = std::ranges::mismatch(sounds, heard).in1 - sounds.begin();
  sounds.remove_prefix(shared);
  heard.remove_prefix(shared);
  const int rows = static_cast<int>(sounds.size());
  const int columns = std::min(static_cast<int>(heard.size()), rows + kBand);
  const int band = kBand + std::max(rows - columns, 0);

  // A cell outside the band keeps an earlier row's value, and is never read again.
  thread_local std::vector<int> edits;
  edits.resize(columns + 1);
  std::iota(edits.begin(), edits.end(), 0);
  int first = 0;
  for (int row = 1; row <= rows; ++row) {
    first = std::max(row - band, 0);
    int diagonal = edits[first]++;
    for (int column = first + 1; column <= std::min(row + kBand, columns); ++column) {
      const int replaced = diagonal + (sounds[row - 1] != heard[column - 1]);
      diagonal = edits[column];
      edits[column] = std::min({replaced, diagonal + 1, edits[column - 1] + 1});
    }
  }
  return *std::min_element(edits.begin() + first, edits.end());
}

}  // namespace arnlu::bias
