// Whisper's decoder, a token at a time, on the live beams of a batch of clips.
#pragma once

#include <optional>

#include "whisper/layers.h"

namespace arnlu::whisper {

struct DecoderLayer : Layer {
  explicit DecoderLayer(const Parameters& parameters);

  LayerNorm audio_norm;
  Linear audio_query, audio_keys_and_values, audio_out_proj;
};

struct Decoder {
  Decoder(const Parameters& parameters, int vocabulary);

  const Kernels& kernels;
  Shape shape;
  int vocabulary;
  std::vector<DecoderLayer> layers;
  LayerNorm final_norm;
  Linear output_projection;
};

// Beams are numbered clip by clip, and every clip has as many. A dead one is not computed.
class Decoding {
 public:
  Decoding(const Decoder& decoder, int threads) : decoder_(decoder), threads_(threads) {}
  const Decoder& decoder() const { return decoder_; }
  int clips() const { return static_cast<int>(clips_.size()); }
  int width() const { return width_; }

  // Adds a clip with one beam, from the encoder's states. All are added before anything else is done.
  void add_clip(const float* states, std::span<const float> log_counts);
  // `embeddings` has a row for each beam: its latest token's, with the position added.
  void feed(const float* embeddings);
  // Goes on with `clips`, each with `width` beams whose parents are given in turn. A parent of -1 makes a dead beam.
  void keep(std::span<const std::int64_t> clips, std::span<const std::int64_t> parents, int width);
  // Calls use(beam, logits) for each live beam, perhaps on several threads. The logits fill their last block.
  void with_logits(const std::function<void(int beam, float* logits)>& use);

 private:
  // Each token's keys and values in all layers. Beams share those of their common start.
  using History = std::vector<std::shared_ptr<Buffer<float>>>;
  struct Clip {
    std::vector<FrameCache> audio;  // for each layer
    std::vector<std::optional<History>> beams;
  };

  void step(std::span<Clip> clips, float* states, int threads) const;
  void attend_to_tokens(const History& history, int layer, const float* projected, float* attended) const;

  const Decoder& decoder_;
  int threads_, width_ = 1;
  std::vector<Clip> clips_;
  std::vector<int> fed_;       // the beams that were live at the last `feed`
  std::vector<float> states_;  // of those
  std::vector<float> logits_;
};

}  // namespace arnlu::whisper
