#pragma once

#include <map>
#include <optional>
#include <string>
#include <tuple>

#include "diagnose/window/run.h"
#include "model/finding.h"

namespace gpuwhy::diagnose {

// That a gpuwhy on a GPU's own machine had a finding, as its metrics tell.
struct FindingReport {
  std::string gpu;  // its id
  FindingId id{};
  Cause cause = Cause::None;
  Severity severity = Severity::Warning;
  Time start;
  Time end;
  double seconds = 0;                 // between those, for which the finding held
  std::optional<double> utilization;  // the mean between those
};

// Turns reports into findings. The machine has seen what no scrape can: the job's steps, its loaders, and the driver's
// events.
class ReportedFindings {
 public:
  void add(const FindingReport& report);

  // Adds those that `findings` do not have already. Of one with several severities, the highest counts.
  void report(const Run& run, Findings& findings) const;

 private:
  struct Total {
    Time start = Time::max();
    Time end;
    double seconds = 0;
    double seconds_lost = 0;
  };

  // By GPU id first.
  std::map<std::tuple<std::string, FindingId, Cause>, std::map<Severity, Total>> totals_;
};

}  // namespace gpuwhy::diagnose
