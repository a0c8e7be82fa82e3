#pragma once

#include <array>
#include <atomic>
#include <optional>
#include <string>
#include <string_view>

#include "base/time.h"

namespace gpuwhy::collect {

inline constexpr int kNoGpu = -1;

// The driver call that the sampler is in. It lives in a page shared with the parent, which can read it when the
// sampler no longer answers, or has died.
class CallMark {
 public:
  struct Call {
    std::string name;
    int gpu = kNoGpu;
    bool attaching = false;  // a first attach may take many seconds
    Duration elapsed{};
  };

  void enter(std::string_view name, int gpu, bool attaching);
  void leave() { entered_.store(0, std::memory_order_release); }

  std::optional<Call> current() const;

 private:
  std::atomic<int64_t> entered_;  // steady clock, which stands still in suspend; 0 between calls
  std::atomic<int> gpu_;
  std::atomic<bool> attaching_;
  std::array<char, 64> name_;
};

}  // namespace gpuwhy::collect
