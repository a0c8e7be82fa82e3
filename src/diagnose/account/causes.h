#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "diagnose/window/gpu_run.h"
#include "model/finding.h"

namespace gpuwhy::diagnose {

// The causes that are no loss, or not known to be one. docs/operators/history.md lists the rest.
inline constexpr std::string_view kNoLoss = "none";
inline constexpr std::string_view kFree = "free";
inline constexpr std::string_view kUnknownCause = "unknown";

struct CauseShare {
  std::string cause;
  double of_time = 0;
  double of_energy = 0;
  bool is_stopped = false;  // the GPU ran nothing in that time
};

// Where one GPU's time went, given all the run's losses as the ledger sorts them. The shares of time add up to 1, and
// so do those of energy.
std::vector<CauseShare> split_by_cause(const GpuRun& gpu, const std::vector<Loss>& losses, bool was_free);

struct OwnedTime {
  double seconds = 0;
  double busy_seconds = 0;
};

// The same for one of the GPU's owners. Time in which it ran nothing goes to those who had it then.
std::vector<CauseShare> causes_of_one_owner(std::vector<CauseShare> causes, OwnedTime own, OwnedTime all);

}  // namespace gpuwhy::diagnose
