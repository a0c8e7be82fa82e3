#include "collect/drm/sysfs.h"

#include <algorithm>
#include <cerrno>

#include "base/text.h"
#include "os/file.h"

namespace gpuwhy::collect::drm {
namespace {

Absence absence_for(int error) {
  if (error == ENOENT || error == ENOTDIR || error == EOPNOTSUPP || error == EINVAL || error == ENODATA)
    return Absence::Unsupported;
  // amdgpu's answers while a GPU is falling asleep or being reset. Neither is about the user's rights.
  if (error == EPERM || error == EBUSY) return Absence::Stale;
  return error == EACCES ? Absence::Denied : Absence::Failed;
}

// A copy of a sysfs file can be padded with zeros to the page that it claims to be.
std::string_view content_of(std::string_view bytes) { return trim(bytes.substr(0, bytes.find('\0'))); }

}  // namespace

Measured first_of(const Measured& best, const Measured& other) {
  return best || (!other && best.error() != Absence::Unsupported) ? best : other;
}

Measured if_positive(const Measured& value) { return value && *value <= 0 ? absent() : value; }

std::string Sysfs::path(std::string_view name) const { return sprint("{}/{}", folder_, name); }

bool Sysfs::has(std::string_view name) const { return os::path_exists(path(name)); }

std::vector<std::string> Sysfs::names(std::string_view prefix) const {
  std::vector<std::string> found = os::list_folder(folder_);
  std::erase_if(found, [&](const std::string& name) { return !name.starts_with(prefix); });
  std::ranges::sort(found);
  return found;
}

tl::expected<std::string, Absence> Sysfs::bytes(std::string_view name, size_t limit) const {
  const std::string file = path(name);
  return call(sprint("a read of {}", name), [&]() -> tl::expected<std::string, Absence> {
    auto content = os::read_file(file, limit);
    if (!content) return absent(absence_for(errno));
    return std::move(*content);
  });
}

std::string Sysfs::text(std::string_view name) const { return std::string(content_of(bytes(name).value_or(""))); }

Measured Sysfs::number(std::string_view name, double scale) const {
  const auto content = bytes(name);
  if (!content) return absent(content.error());
  const std::string_view digits = content_of(*content);
  if (const auto value = parse_number(digits)) return *value * scale;
  return absent(digits.empty() ? Absence::Unsupported : Absence::Failed);
}

Measured Sysfs::share(std::string_view name, double full) const {
  const Measured value = number(name);
  if (!value) return value;
  return *value >= 0 && *value <= full ? Measured(*value / full) : absent(Absence::Failed);
}

bool is_asleep(const Sysfs& device) { return device.text("power/runtime_status").starts_with("suspend"); }

std::string_view value_after(std::string_view lines, std::string_view key) {
  for (const std::string_view line : split(lines, '\n')) {
    if (line.starts_with(key)) return trim(line.substr(key.size()));
  }
  return {};
}

}  // namespace gpuwhy::collect::drm
