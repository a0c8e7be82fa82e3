#pragma once

#include <memory>
#include <utility>

#include "model/source.h"

// Readings in logs that cannot be true.
namespace gpuwhy::ingest {

// The least and the most that a metric can be on any GPU.
std::pair<double, double> possible_range(Metric metric);

// Some drivers, mostly on laptops, now and then give hundreds of watts for one sample. Those readings become missing,
// and a note counts them.
std::unique_ptr<Source> without_power_spikes(std::unique_ptr<Source> source);

}  // namespace gpuwhy::ingest
