#include "ingest/model_config.h"

#include <algorithm>
#include <cmath>

#include "base/json_reader.h"
#include "base/text.h"

namespace gpuwhy::ingest {
namespace {

class Config {
 public:
  // A model with several kinds of input keeps its language part apart.
  explicit Config(const JsonItem& root) : root_(root), text_(root["text_config"]) {}

  // Under the first of its names that the file has.
  std::optional<double> number(std::initializer_list<const char*> names) const {
    for (const char* name : names) {
      if (const auto found = find(name).number(); found > 0.0) return found;
    }
    return std::nullopt;
  }

  std::optional<bool> flag(const char* name) const { return find(name).as_bool(); }
  std::string type() const { return find("model_type").as_string(); }

 private:
  // A null in the language part hides the value outside it.
  const JsonItem& find(const char* name) const { return text_[name].key.empty() ? root_[name] : text_[name]; }

  const JsonItem& root_;
  const JsonItem& text_;
};

// The older families have two matrices in a feed-forward block; Llama and nearly all since have a third, the gate.
bool is_ungated(const Config& config) {
  return is_one_of(config.type(), {"gpt2", "gpt_neo", "gpt_neox", "gptj", "gpt_bigcode", "opt", "bloom", "falcon",
                                   "mpt", "phi", "starcoder2", "nemotron"});
}

// Returns the parameters of one layer's attention.
double describe_attention(const Config& config, double hidden, double heads, LanguageModel& model) {
  if (const auto latent = config.number({"kv_lora_rank"})) {
    const double plain = config.number({"qk_nope_head_dim"}).value_or(0);
    const double rotary = config.number({"qk_rope_head_dim"}).value_or(0);
    const double value = config.number({"v_head_dim"}).value_or(plain);
    const auto query_rank = config.number({"q_lora_rank"});
    const double query =
        query_rank ? *query_rank * (hidden + heads * (plain + rotary)) : hidden * heads * (plain + rotary);
    model.attention_width = heads * (plain + rotary + value) / 2;  // scores and values have heads of different sizes
    model.cached_per_layer = *latent + rotary;
    return query + hidden * (*latent + rotary) + *latent * heads * (plain + value) + heads * value * hidden;
  }
  const double head_size = config.number({"head_dim"}).value_or(hidden / heads);
  const bool one_kv_head = config.flag("multi_query") == true && config.flag("new_decoder_architecture") != true;
  const double kv_heads = one_kv_head ? 1 : config.number({"num_key_value_heads", "num_kv_heads"}).value_or(heads);
  model.attention_width = heads * head_size;
  model.cached_per_layer = 2 * kv_heads * head_size;
  return hidden * (2 * *model.attention_width + *model.cached_per_layer);
}

Result<LanguageModel> describe(const Config& config) {
  if (config.flag("is_encoder_decoder") == true)
    return fail("it is an encoder-decoder model, which the formula does not fit; pass --params");
  const auto hidden = config.number({"hidden_size", "n_embd", "d_model", "n_embed"});
  const auto layers = config.number({"num_hidden_layers", "n_layer", "n_layers", "num_layers"});
  const auto heads = config.number({"num_attention_heads", "n_head", "n_heads", "num_heads"});
  const auto vocabulary = config.number({"vocab_size"});
  auto inner = config.number({"intermediate_size_mlp", "intermediate_size", "n_inner", "ffn_dim", "ffn_hidden_size"});
  if (!inner && hidden && is_ungated(config)) inner = *hidden * config.number({"expansion_ratio"}).value_or(4);
  for (const auto& [value, name] : {std::pair{hidden, "hidden_size"},
                                    {layers, "num_hidden_layers"},
                                    {heads, "num_attention_heads"},
                                    {vocabulary, "vocab_size"},
                                    {inner, "intermediate_size"}}) {
    if (!value) return fail("it has no {}; pass --params, --layers and --hidden instead", name);
  }

  LanguageModel model{.layers = layers};
  const bool tied_by_default =
      config.type().starts_with("gemma") || is_one_of(config.type(), {"gpt2", "gpt_neo", "gpt_bigcode", "opt", "bloom",
                                                                      "falcon", "mpt", "starcoder2", "cohere"});
  const double embeddings =
      *vocabulary * *hidden * (config.flag("tie_word_embeddings").value_or(tied_by_default) ? 1 : 2);
  const double always = embeddings + *layers * describe_attention(config, *hidden, *heads, model);
  const double per_inner_unit = (is_ungated(config) ? 2 : 3) * *hidden;
  const double experts = config.number({"num_local_experts", "num_experts", "n_routed_experts"}).value_or(1);
  if (experts <= 1) {
    model.parameters = always + *layers * per_inner_unit * *inner;
    return model;
  }

  const auto chosen = config.number({"num_experts_per_tok", "experts_per_token"});
  if (!chosen) return fail("it has experts but no num_experts_per_tok; pass --params with the active parameters");
  const double expert_inner = config.number({"moe_intermediate_size", "intermediate_size"}).value_or(*inner);
  const double shared_experts =
      config.number({"n_shared_experts"}).value_or(config.type().starts_with("llama4") ? 1 : 0);
  const double shared_inner =
      config.number({"shared_expert_intermediate_size"}).value_or(shared_experts * expert_inner);
  const double sparse_layers =
      std::floor(std::max(0.0, *layers - config.number({"first_k_dense_replace"}).value_or(0)) /
                 config.number({"decoder_sparse_step", "interleave_moe_layer_step"}).value_or(1));
  const double unrouted = always + (*layers - sparse_layers) * per_inner_unit * *inner +
                          sparse_layers * (per_inner_unit * shared_inner + *hidden * experts);
  const double each_expert = sparse_layers * per_inner_unit * expert_inner;
  model.parameters = unrouted + *chosen * each_expert;
  model.all_parameters = unrouted + experts * each_expert;
  model.expert_share = std::min(*chosen / experts, 1.0);
  return model;
}

}  // namespace

Result<LanguageModel> parse_model_config(std::string_view json) {
  const auto root = parse_json(json, JsonComments::Allowed);
  if (!root) return fail("it is not valid JSON: {}", root.error().message);
  return describe(Config(*root));
}

}  // namespace gpuwhy::ingest
