#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "collect/call_mark.h"
#include "collect/measured.h"
#include "model/sample.h"

namespace gpuwhy::collect::drm {

inline constexpr double kPercent = 0.01;
inline constexpr double kMilli = 1e-3;
inline constexpr double kMicro = 1e-6;
inline constexpr double kMega = 1e6;

// The first that has a value, or else the more telling reason.
Measured first_of(const Measured& best, const Measured& other);

// For limits, where drivers write 0 for "none".
Measured if_positive(const Measured& value);

// A folder whose files a GPU's driver answers. Any read may block in the driver, so each is marked as a call.
class Sysfs {
 public:
  Sysfs(CallMark& mark, int gpu, std::string folder) : mark_(&mark), gpu_(gpu), folder_(std::move(folder)) {}

  Sysfs at(std::string folder) const { return {*mark_, gpu_, std::move(folder)}; }
  Sysfs in(std::string_view name) const { return at(path(name)); }
  std::string path(std::string_view name) const;
  bool has(std::string_view name) const;

  // Those that begin with `prefix`, sorted.
  std::vector<std::string> names(std::string_view prefix = "") const;

  tl::expected<std::string, Absence> bytes(std::string_view name, size_t limit = size_t{1} << 16) const;
  std::string text(std::string_view name) const;  // trimmed; empty if it cannot be read
  Measured number(std::string_view name, double scale = 1) const;
  Measured share(std::string_view name, double full) const;  // of a number from 0 to `full`

  // Marks any other call into the driver.
  template <typename Call>
  auto call(std::string_view what, const Call& function) const {
    mark_->enter(what, gpu_, false);
    auto result = function();
    mark_->leave();
    return result;
  }

 private:
  CallMark* mark_;
  int gpu_;
  std::string folder_;
};

// Or falling asleep. Asking does not wake it.
bool is_asleep(const Sysfs& device);

// What follows `key` on the line that begins with it, trimmed. Empty if there is no such line.
std::string_view value_after(std::string_view lines, std::string_view key);

}  // namespace gpuwhy::collect::drm
