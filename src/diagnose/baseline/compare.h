#pragma once

#include <optional>
#include <string>
#include <vector>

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

enum class Outcome : uint8_t { Better, Worse, Same, Undecided };

std::string_view name_of(Outcome outcome);

struct Comparison {
  Outcome outcome = Outcome::Undecided;
  std::string decided_by;         // a change's name, or empty
  std::optional<double> speedup;  // after over before
  std::string summary;
  std::vector<Change> changes;
  Findings appeared;
  Findings gone;
  std::optional<Severity> severity;  // of getting worse, for --fail-on
  std::vector<std::string> notes;
};

// Throughput, or else wall time, decides which is better. Utilization never does: a spinning GPU has the most.
Comparison compare(const Diagnosis& before, const Diagnosis& after);

}  // namespace gpuwhy::diagnose
