#pragma once

#include "diagnose/window/run.h"

namespace gpuwhy::diagnose {

// One kernel in two traces.
struct KernelChange {
  enum class Kind : uint8_t { Faster, Slower, MoreCalls, FewerCalls, New, Gone };

  // Its calls and time are for one step of one GPU, where both traces mark their steps; otherwise they are totals.
  struct Side {
    double calls = 0;
    double seconds = 0;

    std::optional<double> seconds_each() const { return ratio(seconds, calls); }
  };

  KernelPtr kernel;
  Kind kind{};
  Side before;
  Side after;
};

std::string_view name_of(KernelChange::Kind kind);

struct KernelChanges {
  bool are_per_step = false;
  std::vector<KernelChange> changes;  // those that matter, the largest first
};

// Nothing unless both have a trace.
std::optional<KernelChanges> compare_kernels(const Run& before, const Run& after);

}  // namespace gpuwhy::diagnose
