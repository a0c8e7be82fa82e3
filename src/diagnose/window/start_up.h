#pragma once

#include <optional>
#include <span>

#include "diagnose/window/phases.h"

namespace gpuwhy::diagnose {

// Positions in a run's stretches.
struct StartUpRange {
  size_t first = 0;  // where the job appears
  size_t end = 0;    // where its work begins in earnest
};

// Nothing if the job was met in mid-run, began to work at once, or has not begun yet.
std::optional<StartUpRange> find_start_up(std::span<const Phase> stretches);

}  // namespace gpuwhy::diagnose
