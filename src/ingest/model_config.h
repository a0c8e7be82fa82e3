#pragma once

#include <string_view>

#include "base/result.h"
#include "model/language_model.h"

namespace gpuwhy::ingest {

// Counts a decoder's parameters from its Hugging Face config.json: dense, grouped-query, latent attention, and
// mixtures of experts. Norms and biases are left out; they are under 0.1% of any model worth measuring.
Result<LanguageModel> parse_model_config(std::string_view json);

}  // namespace gpuwhy::ingest
