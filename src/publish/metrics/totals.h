#pragma once

#include <map>
#include <set>
#include <string>

#include "model/window.h"
#include "publish/publication.h"

namespace gpuwhy::publish {

// Adds up every reading, so that the difference between two scrapes is true however far apart they are.
class TotalsKeeper {
 public:
  void add(const Sample& sample);
  void add(const Window& window);

  const std::map<std::string, GpuTotals>& totals() const { return totals_; }

 private:
  struct Previous {
    Time seen;
    std::map<Metric, double> counters;
    std::map<int64_t, std::array<int64_t, 2>> xids;  // as the driver's library told of them, and as the kernel did
  };

  void add_gpu(const Observation& gpu, const Sample& sample);

  std::map<std::string, GpuTotals> totals_;
  std::map<std::string, Previous> previous_;
  std::optional<Time> start_;
};

}  // namespace gpuwhy::publish
