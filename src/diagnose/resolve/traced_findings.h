#pragma once

#include "diagnose/window/run.h"
#include "model/finding.h"

namespace gpuwhy::diagnose {

// Where a trace and other readings can give the same finding, keeps that of the one which knows better.
void choose_between_traces_and_readings(Findings& findings, const Run& run);

}  // namespace gpuwhy::diagnose
