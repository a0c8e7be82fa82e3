#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "diagnose/baseline/kernel_changes.h"
#include "diagnose/resolve/summarize.h"

namespace gpuwhy::diagnose {

// One figure, before and after.
struct Change {
  std::string name;  // as in JSON, with its unit
  double before = 0;
  double after = 0;
  double noise = 0;  // the least difference that means anything

  bool exceeds_noise() const { return std::abs(after - before) > noise; }
};

// The part of one run that the means of its GPUs' readings cover. With several GPUs, each time is the longest.
struct AveragedPart {
  double run_seconds = 0;  // that have readings
  double seconds = 0;      // from the first work to the last; all of the run if there was none
  bool is_one_reading = false;
  size_t run_gpus = 0;
  size_t gpus = 0;  // that did work; all of them if none did
};

enum class Outcome : uint8_t { Better, Worse, Same, Undecided };

std::string_view name_of(Outcome outcome);

struct Comparison {
  Outcome outcome = Outcome::Undecided;
  std::string decided_by;         // a change's name, or empty
  std::optional<double> speedup;  // after over before
  std::string summary;
  std::vector<Change> changes;
  std::optional<std::array<AveragedPart, 2>> averaged;  // if any such mean is among the changes
  std::optional<KernelChanges> kernels;
  Findings appeared;
  Findings gone;
  std::optional<Severity> severity;  // of getting worse, for --fail-on
  std::vector<std::string> notes;
};

// Throughput, or else wall time or a trace's step time, decides which is better. Utilization never does: a spinning GPU
// has the most.
Comparison compare(const Diagnosis& before, const Diagnosis& after);

}  // namespace gpuwhy::diagnose
