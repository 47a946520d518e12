#include "align/dictionary.h"

#include <bit>

namespace arnlu::align {

Dictionary::Dictionary(std::string text) : text_(std::move(text)) {
  listings_.resize(std::bit_ceil(std::ranges::count(text_, '\n') * std::size_t{3} / 2 + 2));
  for (std::string_view rest = text_; !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(rest.size(), line.size() + 1));
    const auto space = line.find(' ');
    if (space == line.npos || line.starts_with('#')) continue;
    const Key key = key_of(line.substr(0, space));
    const std::string_view arpabet = line.substr(space + 1, line.find('#') - space - 1);
    if (Listing& slot = listings_[slot_of(key)]; !slot.begin) {
      slot = {key, static_cast<std::uint32_t>(arpabet.data() - text_.data()),
              static_cast<std::uint32_t>(arpabet.size())};
    }
  }
}

// The key's slot, or the free one where it would go.
std::size_t Dictionary::slot_of(Key key) const {
  const std::size_t last = listings_.size() - 1;
  std::size_t slot = (key * 0x9e3779b97f4a7c15 >> 40) & last;
  while (listings_[slot].begin && listings_[slot].key != key) slot = (slot + 1) & last;
  return slot;
}

std::string_view Dictionary::arpabet(Key word) const {
  const Listing& found = listings_[slot_of(word)];
  return {text_.data() + found.begin, found.size};
}

}  // namespace arnlu::align
