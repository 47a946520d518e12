// EditModel::viterbi for one heard phrase and many said ones, eight of them at a time. The results are the same.
#pragma once

#include "values/edit_model.h"

namespace arnlu::values {

// log P(heard | said), for each of `said`.
std::vector<double> batch_viterbi(const EditModel& model, std::span<const Symbols> said, Symbols heard);

}  // namespace arnlu::values
