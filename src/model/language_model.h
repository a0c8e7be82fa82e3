#pragma once

#include <optional>

namespace gpuwhy::inline model {

// What the efficiency formulas need to know of a transformer. Embeddings count as parameters.
struct LanguageModel {
  std::optional<double> parameters;      // that one token uses
  std::optional<double> all_parameters;  // with every expert, for a mixture of experts
  std::optional<double> expert_share;    // of the experts that one token uses
  std::optional<double> layers;
  std::optional<double> attention_width;   // heads times head size: the hidden size, in most models
  std::optional<double> cached_per_layer;  // key and value elements for one token
};

}  // namespace gpuwhy::inline model
