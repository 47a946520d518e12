#include "whisper/decoder.h"

#include <algorithm>
#include <stdexcept>

#include "parallel.h"

namespace arnlu::whisper {
namespace {

constexpr int kBeamsForThread = 8;  // ranking fewer does not pay for starting one

}  // namespace

DecoderLayer::DecoderLayer(const Parameters& parameters)
    : Layer(parameters),
      audio_norm(parameters, "encoder_attn_layer_norm"),
      audio_query(parameters, {"encoder_attn.q_proj"}, shape.dim, shape.dim),
      audio_keys_and_values(parameters, {"encoder_attn.k_proj", "encoder_attn.v_proj"}, shape.dim, shape.dim),
      audio_out_proj(parameters, {"encoder_attn.out_proj"}, shape.dim, shape.dim) {}

Decoder::Decoder(const Parameters& parameters, int vocabulary)
    : kernels(parameters.kernels),
      shape(parameters.shape),
      vocabulary(vocabulary),
      final_norm(parameters, "layer_norm"),
      output_projection(parameters, {"output_projection"}, shape.dim, vocabulary) {
  for (int index = 0; index < shape.layers; ++index) {
    layers.emplace_back(parameters.within("layers." + std::to_string(index) + "."));
  }
}

void Decoding::add_clip(const float* states, std::span<const float> log_counts) {
  const int frames = static_cast<int>(log_counts.size()), dim = decoder_.shape.dim;
  Clip& clip = clips_.emplace_back(Clip{{}, {History{}}});
  for (const DecoderLayer& layer : decoder_.layers) clip.audio.emplace_back(layer.kernels, layer.shape, log_counts);
  parallel_for(blocks_for(frames), threads_, [&](int block) {
    const int rows = std::min(kBlock, frames - block * kBlock);
    const Quantised input(decoder_.kernels, states + block * kBlock * dim, rows, dim);
    const Matrix projected(rows, 2 * dim);
    for (std::size_t layer = 0; layer < decoder_.layers.size(); ++layer) {
      decoder_.layers[layer].audio_keys_and_values(input, Finish::kStore, projected[0]);
      clip.audio[layer].store(block, projected[0], 2 * dim);
    }
  });
}

void Decoding::feed(const float* embeddings) {
  const std::size_t dim = decoder_.shape.dim;
  std::vector<std::size_t> first_rows;
  fed_.clear();
  states_.clear();
  int beam = 0;
  for (Clip& clip : clips_) {
    first_rows.push_back(fed_.size());
    for (auto& history : clip.beams) {
      if (history) {
        history->push_back(std::make_shared<Buffer<float>>(2 * dim * decoder_.layers.size()));
        fed_.push_back(beam);
        states_.insert(states_.end(), embeddings + beam * dim, embeddings + (beam + 1) * dim);
      }
      ++beam;
    }
  }
  // Threads take whole clips where they can, since they then meet only once a token.
  const int groups = std::min(threads_, clips());
  parallel_for(groups, groups, [&](int group) {
    const int first = clips() * group / groups, end = clips() * (group + 1) / groups;
    step(std::span(clips_).subspan(first, end - first), states_.data() + first_rows[first] * dim, threads_ / groups);
  });
}

void Decoding::step(std::span<Clip> clips, float* states, int threads) const {
  std::vector<const History*> histories;
  std::vector<int> first_rows{0};
  for (const Clip& clip : clips) {
    for (const auto& history : clip.beams) {
      if (history) histories.push_back(&*history);
    }
    first_rows.push_back(static_cast<int>(histories.size()));
  }
  const int rows = first_rows.back(), dim = decoder_.shape.dim;
  const Matrix projected(rows, 3 * dim), queries(rows, dim), attended(rows, dim);
  for (int index = 0; index < decoder_.shape.layers; ++index) {
    const DecoderLayer& layer = decoder_.layers[index];
    layer.project(states, rows, projected[0], threads);
    for (int row = 0; row < rows; ++row) attend_to_tokens(*histories[row], index, projected[row], attended[row]);
    layer.add_attended(attended[0], rows, states, threads);

    layer.audio_query({layer.kernels, states, rows, dim, &layer.audio_norm}, Finish::kStore, queries[0], threads);
    for (std::size_t clip = 0; clip < clips.size(); ++clip) {
      const int first = first_rows[clip], count = first_rows[clip + 1] - first;
      for (int head = 0; head < layer.shape.heads(); ++head) {
        clips[clip].audio[index].attend(head, queries[first], dim, count, attended[first]);
      }
    }
    layer.audio_out_proj({layer.kernels, attended[0], rows, dim}, Finish::kAdd, states, threads);
    layer.add_feed_forward(states, rows, threads);
  }
}

void Decoding::attend_to_tokens(const History& history, int layer, const float* projected, float* attended) const {
  const int dim = decoder_.shape.dim, count = static_cast<int>(history.size()), keys = 2 * dim * layer;
  std::copy_n(projected + dim, 2 * dim, history.back()->get() + keys);
  std::vector<const float*> tokens(count);
  std::transform(history.begin(), history.end(), tokens.begin(), [](const auto& token) { return token->get(); });
  const Buffer<float> scores(blocks_for(count) * kBlock);
  for (int offset = 0; offset < dim; offset += kHeadDim) {
    decoder_.kernels.attend_to_tokens(projected + offset, tokens.data(), count, keys + offset, keys + dim + offset,
                                      scores.get(), attended + offset);
  }
}

void Decoding::keep(std::span<const std::int64_t> clips, std::span<const std::int64_t> parents, int width) {
  std::vector<Clip> kept(clips.size());
  std::vector<bool> is_kept(clips_.size());
  for (std::size_t index = 0; index < clips.size(); ++index) {
    const Clip& clip = clips_.at(clips[index]);
    if (is_kept[clips[index]]) throw std::invalid_argument("a clip is kept twice");
    is_kept[clips[index]] = true;
    for (const std::int64_t parent : parents.subspan(index * width, width)) {
      kept[index].beams.push_back(parent < 0 ? std::nullopt : clip.beams.at(parent));
    }
  }
  for (std::size_t index = 0; index < clips.size(); ++index) kept[index].audio = std::move(clips_[clips[index]].audio);
  clips_ = std::move(kept);
  width_ = width;
  fed_.clear();
}

void Decoding::with_logits(const std::function<void(int beam, float* logits)>& use) {
  const int rows = static_cast<int>(fed_.size());
  const std::size_t width = decoder_.output_projection.width();
  logits_.resize(std::max(logits_.size(), rows * width));
  const Quantised input(decoder_.kernels, states_.data(), rows, decoder_.shape.dim, &decoder_.final_norm);
  decoder_.output_projection(input, Finish::kStore, logits_.data(), threads_);
  const int threads = std::min(threads_, rows / kBeamsForThread);
  parallel_for(rows, threads, [&](int row) { use(fed_[row], &logits_[row * width]); });
}

}  // namespace arnlu::whisper
