#include "ingest/windows/windows_columns.h"

#include <array>

#include "base/text.h"
#include "ingest/round/logged_values.h"

namespace gpuwhy::ingest {
namespace {

// By a part of the type's name, which each driver chooses: "VideoDecode", "Video Decode 1", "High Priority Compute".
constexpr std::array<std::pair<std::string_view, Metric>, 8> kEngineTypes{{
    {"3d", Metric::RenderEngine},
    {"graphics", Metric::RenderEngine},
    {"compute", Metric::ComputeEngine},
    {"cuda", Metric::ComputeEngine},
    {"copy", Metric::CopyEngine},
    {"encode", Metric::Encoder},
    {"decode", Metric::Decoder},
    {"codec", Metric::VideoEngine},
}};

constexpr std::array<std::pair<std::string_view, Metric>, 3> kMemoryCounters{{
    {"gpu adapter memory\\dedicated usage", Metric::MemoryUsed},
    {"gpu adapter memory\\shared usage", Metric::SystemMemoryUsed},
    {"gpu process memory\\dedicated usage", Metric::ClientMemory},
}};

constexpr size_t kLongestPath = 1024;

}  // namespace

std::optional<WindowsCounter> parse_windows_counter(std::string_view path) {
  if (path.size() > kLongestPath) return std::nullopt;
  WindowsCounter counter;
  if (path.starts_with("\\\\")) {
    const size_t end = std::min(path.find('\\', 2), path.size());
    counter.host = kept_text(path.substr(2, end - 2));
    path.remove_prefix(end);
  }
  const std::string text = lowercase(path);
  const size_t open = text.find('(');
  const size_t close = text.rfind(")\\");
  if (!text.starts_with('\\') || close == std::string::npos || open > close) return std::nullopt;
  const std::string name = text.substr(1, open - 1).append(text, close + 1);
  // Windows adds "#1" to the second instance of one name.
  std::string_view instance = std::string_view(text).substr(open + 1, close - open - 1);
  instance = instance.substr(0, instance.find('#'));

  const size_t luid = instance.find("luid_");
  if (luid == std::string_view::npos) return std::nullopt;
  if (instance.starts_with("pid_")) {
    const auto pid = parse_integer(instance.substr(4, instance.find('_', 4) - 4));
    if (pid >= 0 && pid <= INT32_MAX) counter.pid = static_cast<int>(pid.value_or(0));
  }
  instance.remove_prefix(luid + 5);
  const size_t engine = std::min(instance.find("_eng"), instance.size());
  counter.adapter = kept_text(instance.substr(0, engine));
  if (!contains(counter.adapter, "_phys_")) counter.adapter += "_phys_0";

  if (name == "gpu engine\\utilization percentage" && engine < instance.size()) {
    counter.engine = instance.substr(engine + 1);
    for (const auto& [part, metric] : kEngineTypes) {
      if (!counter.metric && contains(counter.engine, part)) counter.metric = metric;
    }
    return counter;
  }
  for (const auto& [known, metric] : kMemoryCounters) {
    if (name == known) counter.metric = metric;
  }
  const bool is_whole = counter.metric && (counter.metric != Metric::ClientMemory || counter.pid);
  return is_whole ? std::optional(std::move(counter)) : std::nullopt;
}

}  // namespace gpuwhy::ingest
