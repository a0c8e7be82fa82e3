#include "collect/host/shared_memory.h"

#include <sys/stat.h>

namespace gpuwhy::collect {
namespace {

constexpr Duration kMeasureEvery = 2500ms;

}  // namespace

std::optional<os::FileSystemSpace> SharedMemoryReader::read(Mount& mount, Time now) {
  if (!mount.device && (!mount.looked_up_at || now - *mount.looked_up_at >= kMeasureEvery)) {
    mount.looked_up_at = now;
    struct stat info{};
    if (stat(mount.path.c_str(), &info) == 0) mount.device = info.st_dev;
  }
  if (!mount.device) return std::nullopt;
  std::erase_if(by_device_, [&](const auto& entry) { return now - entry.second.time >= kMeasureEvery; });
  if (const auto known = by_device_.find(*mount.device); known != by_device_.end()) return known->second.space;
  const auto space = os::space_at(mount.path);
  if (space) by_device_[*mount.device] = {*space, now};
  if (!space) mount = {mount.path, std::nullopt, now};
  return space;
}

}  // namespace gpuwhy::collect
