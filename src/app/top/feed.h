#pragma once

#include <mutex>

#include "app/top/replay_buffer.h"
#include "os/background.h"
#include "sources/open_source.h"

namespace gpuwhy::app {

// Reads and judges a source on a thread of its own, so that the keys work whatever a driver or a pipe does.
class Feed {
 public:
  struct Shared {
    SourceInfo source;
    view::Board live;     // of this machine
    ReplayBuffer buffer;  // of anything else
    std::vector<std::string> notes;
    bool ended = false;
    std::optional<Error> failure;
  };

  explicit Feed(sources::SourceOptions options);
  Feed(const Feed&) = delete;
  Feed& operator=(const Feed&) = delete;
  ~Feed();

  // Rings when there is more to show.
  const os::WakeEvent& wakeup() const { return wakeup_; }

  // `use` should be brief, since reading waits for it.
  template <typename Use>
  auto with_shared(const Use& use) {
    ++others_waiting_;
    const std::scoped_lock lock(mutex_);
    --others_waiting_;
    return use(shared_);
  }

 private:
  Result<> read();
  Result<> take(Sample sample, const std::optional<view::Verdicts>& verdicts);
  void note(std::string_view text);

  sources::SourceOptions options_;
  std::mutex mutex_;
  std::atomic<int> others_waiting_ = 0;
  Shared shared_;
  os::WakeEvent wakeup_;
  std::optional<os::BackgroundWork> work_;
};

}  // namespace gpuwhy::app
