#pragma once

#include <memory>
#include <optional>

#include "model/window.h"

namespace gpuwhy::diagnose {

// Joins the windows that match a condition into episodes.
class EpisodeTracker {
 public:
  // An interruption of up to `bridge_seconds`, or of three windows where those are longer, becomes part of the episode.
  explicit EpisodeTracker(double bridge_seconds = 0) : bridge_seconds_(bridge_seconds) {}

  // Returns the episode that this window has closed, if any. A gap in the samples closes one too.
  std::optional<GpuWindow> observe(const GpuWindow& window, bool matches);

  // Empty if there is none.
  const GpuWindow& open() const { return open_; }

  // What has interrupted the open episode so far.
  const GpuWindow& interruption() const { return interruption_; }

 private:
  double bridge_seconds_;
  GpuWindow open_;
  GpuWindow interruption_;
  int interrupting_windows_ = 0;
  Time end_;
};

// Any number of episodes, in bounded memory.
struct EpisodeSum {
  GpuWindow total;
  GpuWindow longest;
  int count = 0;

  void add(const GpuWindow& episode);
};

// The episodes that `counts` accepts.
class Episodes {
 public:
  using Test = bool (*)(const GpuWindow& episode);

  explicit Episodes(Test counts = [](const GpuWindow&) { return true; }) : counts_(counts) {}

  void observe(const GpuWindow& window, bool matches);

  // The open one too, if it counts already.
  EpisodeSum sum() const;
  const GpuWindow& open() const { return seen_ ? seen_->tracker.open() : kNone; }

 private:
  struct Seen {
    EpisodeTracker tracker;
    EpisodeSum closed;
  };

  static const GpuWindow kNone;

  Test counts_;
  std::unique_ptr<Seen> seen_;  // from the first match on: windows are large, and most GPUs never have an episode
};

}  // namespace gpuwhy::diagnose
