#pragma once

#include <string>
#include <vector>

#include "diagnose/verdict.h"

namespace gpuwhy::view {

// A line for a display that has room for no more.
std::string brief_verdict(diagnose::Judgement judgement);

// Why the readings of an inconclusive GPU do not settle it, and the one thing to do that would.
std::string reason_for_doubt(diagnose::Doubt doubt, const diagnose::GpuRun& gpu);
std::string way_to_settle(diagnose::Doubt doubt, const diagnose::GpuRun& gpu, bool has_job_ended);

// "Not checked: hang. These readings are missing: power." Empty if there is nothing that bears on the verdict.
std::string unchecked_sentence(const diagnose::Assessment& assessment);

}  // namespace gpuwhy::view
