#pragma once

#include "diagnose/detect/detector.h"

// Shared by the causes of `cooling-degraded`.
namespace gpuwhy::diagnose {

// Of a GPU, or of a BMC's sensor for one.
bool is_under_load(const GpuWindow& gpu);

std::unique_ptr<Detector> make_hotter_than_peers_detector();

}  // namespace gpuwhy::diagnose
