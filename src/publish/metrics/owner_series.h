#pragma once

#include <map>
#include <string>

#include "publish/metrics/family_set.h"
#include "publish/publication.h"

namespace gpuwhy::publish {

// Series for who uses each GPU. They have no PID or command, a GPU has only so many, and an owner's end soon after it
// leaves.
class OwnerSeries {
 public:
  static constexpr size_t kMostOwners = 16;  // of one GPU; the rest share a series

  void add(const Window& window);
  void add_to(FamilySet& families, const diagnose::GpuStatus& gpu) const;

 private:
  struct Share {
    double seconds = 0;
    std::optional<double> joules;
    Time seen;
  };
  using Shares = std::map<Labels, Share>;

  std::map<std::string, Shares> by_gpu_;
};

}  // namespace gpuwhy::publish
