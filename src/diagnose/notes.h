#pragma once

#include <string>
#include <vector>

#include "diagnose/verdict.h"

namespace gpuwhy::diagnose {

// What a reader should know about a run besides its findings: what was left out, and what could not be measured.
std::vector<std::string> notes_on(const Run& run, Verdict verdict);

// As from a saved kernel log, which has no readings.
bool is_only_faults(const Run& run);

}  // namespace gpuwhy::diagnose
