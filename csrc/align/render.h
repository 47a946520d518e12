// Adds `asr_entities` and `dropped` to a row's JSON, leaving every byte of its other fields as it was.
#pragma once

#include <deque>
#include <string_view>

#include "align/row_reader.h"

namespace arnlu::align {

// Indexed by Fate: "kept", then the reasons for dropping.
inline constexpr std::string_view kFateNames[] = {"kept", "deleted", "dissimilar", "no_words"};

// `input` and `labels` are as RowReader gives them.
void render_row(const InputFields& input, std::span<const Entity> entities, std::span<const Transfer> transfers,
                const std::deque<std::string>& labels, std::string& out);

}  // namespace arnlu::align
