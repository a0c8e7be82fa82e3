#pragma once

#include <map>
#include <string>

#include "model/finding.h"

namespace gpuwhy::diagnose {

// Notices a job that was working, is still there, and has stopped. Only a watcher that stays can know that.
class StoppedWork {
 public:
  void add(const Window& window);

  // One for each job.
  Findings findings() const;

 private:
  struct Tenancy {
    std::string holder;  // its client's id
    double worked_seconds = 0;
    double longest_pause = 0;  // after which it went on
    GpuWindow pause;
  };

  std::map<std::string, Tenancy> by_gpu_;
};

}  // namespace gpuwhy::diagnose
