#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "model/window.h"

namespace gpuwhy::diagnose {

enum class PhaseKind : uint8_t { StartUp, Steady, Gaps, Stall, Idle, Unknown };

std::string_view name_of(PhaseKind kind);

PhaseKind phase_kind_of(const GpuWindow& window);

struct Phase {
  PhaseKind kind;
  GpuWindow window;
};

// Cuts one GPU's run into stretches, in bounded memory.
class PhaseTracker {
 public:
  // `window` may be several in a row that were each of this kind.
  void add(const GpuWindow& window, PhaseKind kind);
  // Runs of windows of one kind. The shortest are joined to their neighbours once there are too many.
  std::vector<Phase> stretches() && { return std::move(stretches_); }

 private:
  std::vector<Phase> stretches_;
};

GpuWindow merged(std::span<const Phase> stretches);

// A window can fall wholly between two steps. Alone it looks idle; in its place it is waiting.
GpuWindow as_pause_within_work(GpuWindow pause);

// A few long phases from a run's stretches, of which those from `first` up to `end` are its start-up.
std::vector<Phase> phases_of(std::vector<Phase> stretches, size_t first, size_t end);

}  // namespace gpuwhy::diagnose
