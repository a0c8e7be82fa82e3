#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "model/sample.h"

namespace gpuwhy::store {

// What is remembered of one successful run of a named workload.
struct RunSummary {
  Time time;
  std::string hardware;
  std::vector<std::pair<Metric, double>> figures;  // a counter's is its rate
};

// One text file for each name, with a line for each run. Lines are only ever appended, in one write, so runs that
// end together need no lock. docs/using/efficiency.md gives the format.
class Baselines {
 public:
  Baselines(const std::string& folder, std::string_view name);

  // Oldest first. Lines that cannot be read are passed over.
  std::vector<RunSummary> read() const;
  Result<> append(const RunSummary& run) const;

 private:
  std::string folder_;
  std::string path_;
};

}  // namespace gpuwhy::store
