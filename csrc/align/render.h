// Adds `asr_entities` and `dropped` to a row's JSON, leaving every byte of its own fields as it was.
#pragma once

#include <string_view>

#include "align/pairing.h"

namespace arnlu::align {

// Indexed by Fate: "kept", then the reasons for dropping.
inline constexpr std::string_view kFateNames[] = {"kept", "deleted", "dissimilar", "no_words"};

// `object` is a valid JSON object that has neither field. `labels` are in JSON, indexed by Entity::label.
void render_row(std::string_view object, std::span<const Entity> entities, std::span<const Transfer> transfers,
                std::span<const std::string> labels, std::string& out);

}  // namespace arnlu::align
