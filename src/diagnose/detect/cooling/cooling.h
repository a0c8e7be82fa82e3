#pragma once

#include <string>
#include <vector>

#include "diagnose/detect/detector.h"

// Shared by the causes of `cooling-degraded`.
namespace gpuwhy::diagnose {

// Of a GPU, or of a BMC's sensor for one.
bool is_under_load(const GpuWindow& gpu);
bool is_hot_under_load(const GpuWindow& gpu);

// A chassis fan that reads zero throughout, and that the BMC does not call failed.
bool stands_still(const GpuWindow& sensor);

// Gives the cause `fan-stopped`, with its words.
void describe_stopped_fans(Finding& finding, const std::vector<std::string>& fans, const GpuWindow& hot_gpu);

// "the core is at 88 °C, at 470 W"
std::string heat_phrase(const GpuWindow& gpu);

}  // namespace gpuwhy::diagnose
