#include "diagnose/window/run.h"

#include "base/units.h"

namespace gpuwhy::diagnose {

Coverage Run::coverage() const {
  Coverage coverage;
  for (const GpuRun& run : gpus) coverage.merge(run.whole.coverage());
  return coverage;
}

std::string Run::hardware() const {
  std::map<std::string, int> counts;
  for (const GpuRun& run : gpus) {
    if (find(run.gpu().parent) == nullptr) ++counts[run.gpu().name.empty() ? "GPU" : run.gpu().name];
  }
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [name, count] : counts) parts.push_back(sprint("{} x {}", count, name));
  return parts.empty() ? "no GPU" : listed(parts);
}

}  // namespace gpuwhy::diagnose
