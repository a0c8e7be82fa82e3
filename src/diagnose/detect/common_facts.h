#pragma once

#include "diagnose/window/run.h"
#include "model/facts.h"

// Facts that several findings have. Those whose readings are missing stay absent.
namespace gpuwhy::diagnose {

// The mean power, and its limit or else the product's rating.
void add_power_facts(Facts& facts, const GpuWindow& window);

// Utilization, and the activity of the SMs, the pipes and the memory.
void add_activity_facts(Facts& facts, const GpuWindow& window);

// Of the core, the memory and the hotspot.
void add_peak_temperatures(Facts& facts, const GpuWindow& window);

// `width` is that of its command.
void add_process_facts(Facts& facts, const Entity& process, size_t width = 40);

// The time between readings, if they are too far apart to show a job's steps.
std::optional<double> coarse_interval(const GpuWindow& window);

}  // namespace gpuwhy::diagnose
