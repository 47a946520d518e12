// Label transfer for one row: the entry point of both rules.
#pragma once

#include "align/paper_rule.h"
#include "align/spoken_rule.h"

namespace arnlu::align {

struct TransferOptions {
  bool paper_rule = false;
  LanguageChoice language;
  float min_score = 0;
};

// Reuse one for many rows, on one thread: it keeps its buffers.
class Transferrer {
 public:
  explicit Transferrer(const TransferOptions& options) : options_(options), spoken_(options.language) {}

  // Writes one transfer for each of the row's entities, whose ranges must be within its gold text and not empty.
  void transfer(const Row& row, std::span<Transfer> out);

 private:
  void keep_structure(std::span<const Entity> entities, std::span<Transfer> out);

  TransferOptions options_;
  Pairing pairing_;
  PaperRule paper_;
  SpokenRule spoken_;
  std::vector<Range> words_;
  std::vector<int> order_;
  struct Open {
    int entity;
    Range room;  // the ASR characters that it shares with every open entity that ends no sooner
  };
  std::vector<Open> open_;
};

}  // namespace arnlu::align
