#include "collect/call_mark.h"

#include <cstring>

namespace gpuwhy::collect {
namespace {

int64_t steady_micros() {
  return std::chrono::duration_cast<Duration>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace

void CallMark::enter(std::string_view name, int gpu, bool attaching) {
  name_[name.copy(name_.data(), name_.size() - 1)] = '\0';
  gpu_.store(gpu, std::memory_order_release);
  attaching_.store(attaching, std::memory_order_release);
  entered_.store(steady_micros(), std::memory_order_release);
}

std::optional<CallMark::Call> CallMark::current() const {
  const int64_t entered = entered_.load();
  if (entered == 0) return std::nullopt;
  Call call{std::string(name_.data(), strnlen(name_.data(), name_.size())), gpu_.load(), attaching_.load(),
            Duration{steady_micros() - entered}};
  // If the sampler moved on meanwhile, what was read is a mix of two calls, and neither is stuck.
  if (entered_.load() != entered) return std::nullopt;
  return call;
}

}  // namespace gpuwhy::collect
