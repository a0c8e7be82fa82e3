#pragma once

#include <string>

#include "model/facts.h"
#include "model/window.h"
#include "view/wording/writer.h"

// Wording that several findings share.
namespace gpuwhy::view {

// "214 of 700 W"; empty with no power reading.
std::string power_phrase(const Facts& facts);
std::string power_phrase(const GpuWindow& window);

// "SMs 92%, tensor cores 55%, memory bandwidth 35%"
std::string activity_phrase(const Facts& facts);
std::string activity_phrase(const GpuWindow& window);

// "python train.py (pid 18211) of alice in slurm 4711.0"
std::string process_phrase(const Facts& facts);

// Each adds a sentence of evidence, if the facts that it needs are there.
void add_power_draw(Writer& out);
void add_earlier_fault(Writer& out);

// For a verdict that rests on utilization and power alone.
void add_lack_of_counters(Writer& out);

// Of tokens, samples or steps a second: "3150", "1.6" or "0.052".
std::string rate_phrase(double per_second);

}  // namespace gpuwhy::view
