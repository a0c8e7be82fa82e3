#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "base/result.h"
#include "model/language_model.h"

// Hugging Face models as they lie on disk. Nothing is ever downloaded.
namespace gpuwhy::ingest {

struct StoredModel {
  LanguageModel model;      // for an adapter, its base model
  bool is_adapter = false;  // of PEFT, whose methods all leave the base model's weights frozen
};

// `place` is a config.json or an adapter_config.json, a folder with one, a repository's folder in the cache (with
// snapshots/), or the ORG/NAME of a repository in this user's cache.
Result<StoredModel> read_model(const std::string& place);

// The folder of a repository in the cache, given what each environment variable holds. Empty if none names a cache.
std::string cached_repository(const std::string& name, const std::function<std::string_view(const char*)>& variable);

}  // namespace gpuwhy::ingest
