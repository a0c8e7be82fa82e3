#include "sources/servers/model_files.h"

#include "base/json_reader.h"
#include "base/text.h"
#include "collect/servers/server_listener.h"
#include "ingest/model_config.h"
#include "ingest/model_folder.h"
#include "model/servers/server_settings.h"
#include "os/file.h"

namespace gpuwhy::sources {
namespace {

// A pipe or a device has no size, and is not opened.
std::string text_of(const std::string& path) { return os::file_size(path) > 0 ? os::read_file(path).value_or("") : ""; }

// Empty if there is none.
std::string model_folder(const collect::ProcFs& proc, int pid, const std::string& model, const ServerOptions& options) {
  if (std::string folder = collect::path_seen_by(proc, pid, model); os::is_folder(folder)) return folder;
  const std::string cached = ingest::cached_repository(model, [&](std::string_view variable) {
    const std::string_view chosen = variable == "HF_HUB_CACHE" ? options.value("--download-dir") : "";
    return chosen.empty() ? options.value(variable) : chosen;
  });
  if (cached.empty()) return {};
  const std::string repository = collect::path_seen_by(proc, pid, cached);
  const std::string_view given = options.value("--revision --hf_revision");
  const std::string_view revision = given.empty() ? "main" : given;
  const std::string commit = text_of(sprint("{}/refs/{}", repository, revision));
  return sprint("{}/snapshots/{}", repository, commit.empty() ? revision : trim(commit));
}

// A repository may hold the same weights in several formats, of which one is loaded.
std::optional<double> weights_in(const std::string& folder) {
  const std::vector<std::string> names = os::list_folder(folder);
  for (const auto& [start, end] :
       {std::pair{"model", ".safetensors"}, {"consolidated", ".safetensors"}, {"pytorch_model", ".bin"}}) {
    double bytes = 0;
    int64_t shards = 0;
    int64_t wanted = 1;
    for (const std::string_view name : names) {
      if (!name.starts_with(start) || !name.ends_with(end)) continue;
      const int64_t size = os::file_size(sprint("{}/{}", folder, name));
      bytes += static_cast<double>(size);
      shards += size > 0 ? 1 : 0;
      // model-00001-of-00004.safetensors
      if (const size_t of = name.find("-of-"); of != std::string_view::npos)
        wanted = parse_integer(name.substr(of + 4, name.rfind('.') - of - 4)).value_or(0);
    }
    if (shards > 0) return shards == wanted ? std::optional(bytes) : std::nullopt;
  }
  return std::nullopt;
}

// The servers load 32-bit weights as 16 bits.
bool changes_on_load(const JsonItem& config, const ServerOptions& options) {
  const bool is_stored_quantized = !config["quantization_config"].is_null();
  const auto is_wide = [](std::string_view type) { return is_one_of(type, {"float32", "float"}); };
  return (!is_stored_quantized && options.find("--quantization -q --torchao-config") != nullptr) ||
         is_wide(config["torch_dtype"].text) || is_wide(config["dtype"].text) || is_wide(options.value("--dtype"));
}

}  // namespace

ModelSize size_of_model(const collect::ProcFs& proc, int pid, ServerProduct product, const ServerOptions& options) {
  const std::string model(model_given(product, options));
  const std::string folder =
      model.empty() || product == ServerProduct::LlamaCpp ? "" : model_folder(proc, pid, model, options);
  const std::string text = folder.empty() ? "" : text_of(folder + "/config.json");
  const auto config = parse_json(text);
  if (!config || changes_on_load(*config, options)) return {};
  const auto bytes = weights_in(folder);
  // A step reads only some experts, and none of an encoder for images or sound.
  const bool reads_all = ingest::parse_model_config(text) && !contains(text, "expert") &&
                         (*config)["vision_config"].is_null() && (*config)["audio_config"].is_null();
  return {bytes, reads_all ? bytes : std::nullopt};
}

}  // namespace gpuwhy::sources
