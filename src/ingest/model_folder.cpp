#include "ingest/model_folder.h"

#include "base/json_reader.h"
#include "base/safe_text.h"
#include "base/text.h"
#include "ingest/model_config.h"
#include "ingest/text/line_reader.h"
#include "os/environment.h"
#include "os/file.h"

namespace gpuwhy::ingest {
namespace {

constexpr const char* kModelFile = "/config.json";
constexpr const char* kAdapterFile = "/adapter_config.json";

// The cache keeps each revision of a repository in snapshots/COMMIT, and the commit of a branch in refs/BRANCH.
Result<std::string> files_folder(const std::string& folder) {
  const std::string snapshots = folder + "/snapshots/";
  if (os::path_exists(folder + kModelFile) || os::path_exists(folder + kAdapterFile) || !os::is_folder(snapshots))
    return folder;
  const std::string commit = os::read_line(folder + "/refs/main");
  if (!commit.empty() && os::is_folder(snapshots + commit)) return snapshots + commit;
  std::vector<std::string> commits = os::list_folder(snapshots);
  std::erase_if(commits, [&](const std::string& name) { return !os::is_folder(snapshots + name); });
  if (commits.size() == 1) return snapshots + commits.front();
  if (commits.empty()) return fail("{} is empty, so the model was never downloaded", snapshots);
  return fail("{} holds {} revisions, and none is the main one; pass the folder of one", snapshots, commits.size());
}

// Empty if it is neither a folder nor in the cache.
std::string folder_named(const std::string& name) {
  if (os::is_folder(name)) return name;
  const std::string cached = cached_repository(name, os::environment_variable);
  return os::is_folder(cached) ? cached : "";
}

Result<LanguageModel> model_in(const std::string& file, const std::string& text) {
  auto model = parse_model_config(text);
  if (!model) return fail("cannot size the model from {}: {}", file, model.error().message);
  return model;
}

// A training script may have saved the base model's config.json beside the adapter's, and that needs no search.
Result<LanguageModel> base_model_of(const std::string& adapter_file, const std::string& base) {
  const size_t slash = adapter_file.rfind('/');
  const std::string beside = slash == std::string::npos ? "." : adapter_file.substr(0, slash);
  const std::string found = os::path_exists(beside + kModelFile) ? beside : base.empty() ? "" : folder_named(base);
  if (found.empty()) {
    return fail("{} is an adapter, and {}; pass the base model's folder, or --params, with --lora", adapter_file,
                base.empty() ? "it does not name its base model"
                             : sprint("its base model '{}' is neither a folder nor in the Hugging Face cache",
                                      shortened(base, 200)));
  }
  const auto folder = files_folder(found);
  if (!folder) return fail(folder.error());
  const std::string file = *folder + kModelFile;
  return read_text_file(file).and_then([&](const std::string& text) { return model_in(file, text); });
}

Result<std::string> config_file_of(const std::string& place) {
  if (place == "-" || (os::path_exists(place) && !os::is_folder(place))) return place;
  const std::string found = folder_named(place);
  if (found.empty()) return fail("'{}' is not a file, a folder or a model in the Hugging Face cache", place);
  const auto folder = files_folder(found);
  if (!folder) return fail(folder.error());
  for (const char* name : {kAdapterFile, kModelFile}) {
    if (os::path_exists(*folder + name)) return *folder + name;
  }
  return fail("{} has no config.json or adapter_config.json; pass --params instead", *folder);
}

}  // namespace

std::string cached_repository(const std::string& name, const std::function<std::string_view(const char*)>& variable) {
  for (const auto& [setting, below] : {std::pair{"HF_HUB_CACHE", ""},
                                       {"HUGGINGFACE_HUB_CACHE", ""},
                                       {"HF_HOME", "/hub"},
                                       {"XDG_CACHE_HOME", "/huggingface/hub"},
                                       {"HOME", "/.cache/huggingface/hub"}}) {
    if (const std::string_view folder = variable(setting); !folder.empty())
      return sprint("{}{}/models--{}", folder, below, replaced(name, "/", "--"));
  }
  return {};
}

Result<StoredModel> read_model(const std::string& place) {
  const auto file = config_file_of(place);
  if (!file) return fail(file.error());
  const auto text = read_text_file(*file);
  if (!text) return fail(text.error());
  const auto root = parse_json(*text, JsonComments::Allowed);
  const bool is_adapter = root && (base_name(*file) == base_name(kAdapterFile) || !(*root)["peft_type"].is_null());
  const auto model =
      is_adapter ? base_model_of(*file, (*root)["base_model_name_or_path"].as_string()) : model_in(*file, *text);
  if (!model) return fail(model.error());
  return StoredModel{*model, is_adapter};
}

}  // namespace gpuwhy::ingest
