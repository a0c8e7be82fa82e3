#include "collect/drm/fdinfo.h"

#include <algorithm>

#include "base/text.h"
#include "base/units.h"

namespace gpuwhy::collect::drm {
namespace {

// Kinds of memory figure, the best first. "memory" is amdgpu's old name for "resident".
constexpr std::array<std::string_view, 3> kMemoryKeys{"drm-resident-", "drm-memory-", "drm-total-"};

using Regions = std::map<std::string_view, std::pair<size_t, double>>;  // the best kind so far, and its bytes

bool take_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

void take_engine(Fdinfo& client, std::string_view key, uint64_t number) {
  const bool capacity = take_prefix(key, "drm-engine-capacity-");
  const bool clock = take_prefix(key, "drm-total-cycles-");
  const bool busy = take_prefix(key, "drm-engine-") || take_prefix(key, "drm-cycles-");
  const auto engine = engine_named(key);
  if (!engine) return;
  if (capacity) client.engines[*engine].capacity = std::max(static_cast<double>(number), 1.0);
  if (clock) client.engines[*engine].clock = number;
  if (busy) client.engines[*engine].busy = number;
}

void take_memory(Regions& regions, std::string_view key, double amount, std::string_view unit) {
  const double bytes = amount * (unit == "KiB" ? kKiB : unit == "MiB" ? kMiB : unit == "GiB" ? kGiB : 1);
  for (size_t kind = 0; kind < kMemoryKeys.size(); ++kind) {
    if (!take_prefix(key, kMemoryKeys[kind])) continue;
    auto& best = regions.try_emplace(key, kind, bytes).first->second;
    best = std::min(best, std::pair{kind, bytes});
  }
}

}  // namespace

void PerEngine::add(const PerEngine& other) {
  for (size_t i = 0; i < values_.size(); ++i) {
    if (const auto amount = other.values_[i]) add(static_cast<Engine>(i), *amount);
  }
}

std::optional<double> utilization_of(const PerEngine& busy) {
  const auto busiest = std::max(busy[Engine::Render], busy[Engine::Compute]);
  return busiest ? std::optional(std::min(*busiest, 1.0)) : std::nullopt;
}

std::optional<Engine> engine_named(std::string_view name) {
  if (is_one_of(name, {"gfx", "render", "rcs"})) return Engine::Render;
  if (is_one_of(name, {"compute", "ccs"})) return Engine::Compute;
  if (is_one_of(name, {"dma", "copy", "bcs"})) return Engine::Copy;
  if (is_one_of(name, {"video", "vcs"})) return Engine::Video;
  if (name == "enc") return Engine::Encoder;
  return name == "dec" ? std::optional(Engine::Decoder) : std::nullopt;
}

std::optional<Fdinfo> parse_fdinfo(std::string_view text) {
  Fdinfo client;
  Regions regions;
  for (const std::string_view line : split(text, '\n')) {
    const size_t colon = line.find(':');
    if (!line.starts_with("drm-") || colon == std::string_view::npos) continue;
    const std::string_view key = line.substr(0, colon);
    const auto words = split_words(line.substr(colon + 1));
    if (words.empty()) continue;
    if (key == "drm-pdev") client.pci_address = lowercase(words[0]);
    if (key == "drm-client-id") client.client_id = words[0];
    const auto number = parse_integer(words[0]);
    if (!number || *number < 0) continue;
    take_engine(client, key, *number);
    take_memory(regions, key, static_cast<double>(*number), words.size() > 1 ? words[1] : "");
  }
  for (const auto& [region, figure] : regions) {
    if (region.starts_with("vram") || region.starts_with("local"))
      client.device_bytes = client.device_bytes.value_or(0) + figure.second;
    if (region == "gtt" || region.starts_with("system"))
      client.system_bytes = client.system_bytes.value_or(0) + figure.second;
  }
  if (client.client_id.empty()) return std::nullopt;
  return client;
}

}  // namespace gpuwhy::collect::drm
