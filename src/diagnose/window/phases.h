#pragma once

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

// Cuts one GPU's run into a few long phases, in bounded memory.
class PhaseTracker {
 public:
  // `window` may be several in a row that were each of this kind.
  void add(const GpuWindow& window, PhaseKind kind);
  std::vector<Phase> phases() &&;

 private:
  std::vector<Phase> stretches_;
};

}  // namespace gpuwhy::diagnose
