#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>

namespace gpuwhy::inline model {

// DCGM's Xid field keeps a GPU's latest error for ever, so only a change in it is a new error.
class XidTracker {
 public:
  enum class Change : uint8_t {
    None,
    Earlier,  // the first value seen is an error, which may be from long ago
    New,
  };

  // `seen_without` says that the GPU was read before and had no such field. Newer exporters leave it out until there
  // is an error.
  Change update(const std::string& gpu, int64_t xid, bool seen_without = false) {
    if (latest_.size() >= kMostGpusRemembered) latest_.clear();
    const auto [latest, is_first] = latest_.try_emplace(gpu, 0);
    if (std::exchange(latest->second, xid) == xid || xid == 0) return Change::None;
    return is_first && !seen_without ? Change::Earlier : Change::New;
  }

 private:
  static constexpr size_t kMostGpusRemembered = size_t{1} << 17;

  std::map<std::string, int64_t> latest_;
};

}  // namespace gpuwhy::inline model
