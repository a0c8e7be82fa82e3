#include "model/profile/activity.h"

#include <algorithm>
#include <array>

namespace gpuwhy::inline model {
namespace {

constexpr auto kActivityNames =
    std::to_array<std::string_view>({"own-code", "data", "forward-backward", "optimizer", "gpu-wait", "collective",
                                     "checkpoint", "logging", "compile", "import", "gc", "validation"});
static_assert(kActivityNames.size() == static_cast<size_t>(Activity::Count));

}  // namespace

std::string_view name_of(Activity activity) { return kActivityNames[static_cast<size_t>(activity)]; }

std::optional<Activity> activity_named(std::string_view name) {
  const auto* found = std::ranges::find(kActivityNames, name);
  return found == kActivityNames.end() ? std::nullopt
                                       : std::optional(static_cast<Activity>(found - kActivityNames.begin()));
}

}  // namespace gpuwhy::inline model
