#include "ingest/nvidia_smi/csv/machine_labels.h"

#include <algorithm>

#include "base/sprint.h"
#include "base/text.h"

namespace gpuwhy::ingest {

std::string_view machine_label_of(std::string_view line) {
  constexpr size_t kLongest = 255;
  const size_t end = line.substr(0, kLongest).find(": ");
  if (end == 0 || end == std::string_view::npos) return {};
  const bool is_name = std::ranges::all_of(
      line.substr(0, end), [](char c) { return is_letter(c) || is_digit(c) || c == '-' || c == '.' || c == '_'; });
  return is_name ? line.substr(0, end + 2) : std::string_view();
}

std::string_view MachineLabels::strip(std::string_view line) {
  const std::string_view label = machine_label_of(line);
  machine_ = label.substr(0, label.find(':'));
  return line.substr(label.size());
}

EntityPtr MachineLabels::place(const EntityPtr& gpu) {
  constexpr size_t kMostRemembered = 16384;
  if (machine_.empty()) return gpu;
  if (placed_.size() >= kMostRemembered) placed_.clear();
  EntityPtr& placed = placed_[{machine_, gpu}];
  if (!placed) {
    Entity entity = *gpu;
    entity.host = machine_;
    entity.details.emplace_back("machine", machine_);
    if (!entity.id.empty() && entity.uuid.empty()) entity.id = sprint("{}/{}", machine_, entity.id);
    placed = share(std::move(entity));
  }
  return placed;
}

}  // namespace gpuwhy::ingest
