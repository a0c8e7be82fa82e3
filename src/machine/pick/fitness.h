#pragma once

#include <optional>
#include <string>

#include "diagnose/window/status.h"

namespace gpuwhy::machine {

struct Needs {
  std::optional<double> free_bytes;
  bool may_share = false;  // with other people's work
};

// Whether a new job may have a GPU.
struct Fitness {
  std::string refusal;         // empty if it fits
  bool lasting = false;        // waiting will not lift the refusal
  bool occupied = false;       // by someone's work
  bool second_choice = false;  // it drives a display, or shows wear that does no harm yet

  bool fits() const { return refusal.empty(); }
};

Fitness judge_fitness(const diagnose::GpuStatus& gpu, const Needs& needs);

}  // namespace gpuwhy::machine
