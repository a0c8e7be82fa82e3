#pragma once

#include <string>
#include <string_view>

#include "diagnose/resolve/summarize.h"

// A GPU's busy share has up to three values: over the whole source, from its first work to its last (which verdicts
// quote), and over the time that one finding covers. These say which is which, wherever they differ.
namespace gpuwhy::view {

// Over the whole source. Empty with no reading.
std::string overall_utilization(const diagnose::GpuRun& gpu);

// "99%", or "96% overall; 99% from the first work to the last"
std::string utilization_phrase(const diagnose::GpuRun& gpu);

// Both figures of each GPU that has two. Empty if none has.
std::string utilization_at_work_sentence(const diagnose::Run& run);

// What stands before the utilization breakdown: "mean of the GPUs in use: ". May be empty.
std::string breakdown_scope(const diagnose::Run& run);

// For a finding whose `text` quotes a share of only its own time, and does not say so. Otherwise empty.
std::string own_time_sentence(const Finding& finding, std::string_view text, const diagnose::Run& run);

// The share that describe_state() quotes. Empty with no reading.
std::string utilization_at_work(const diagnose::GpuRun& gpu);

}  // namespace gpuwhy::view
