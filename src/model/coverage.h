#pragma once

#include <algorithm>

#include "model/evidence.h"

namespace gpuwhy::inline model {

// What the readings of a GPU can show. Rules ask this, and never what kind of source the readings came from.
struct Coverage {
  Evidence evidence = Evidence::None;
  double resolution = 0;  // seconds between utilization readings
  bool averaged = false;  // some readings are means of many, as from a metrics server or long history
  bool scraped = false;   // they are from a metrics server, which has a GPU's past and nothing else of its job

  bool has(Evidence wanted) const { return has_all(evidence, wanted); }

  // Nothing is known of the machine around the GPU, as in most tools' logs.
  bool is_gpu_only() const { return !has(Evidence::Machine) && !has(Evidence::Host); }

  // For several GPUs together: all the evidence that any has, at the coarsest resolution.
  void merge(const Coverage& other) {
    evidence = evidence | other.evidence;
    resolution = std::max(resolution, other.resolution);
    averaged = averaged || other.averaged;
    scraped = scraped || other.scraped;
  }
};

}  // namespace gpuwhy::inline model
