#pragma once

#include "diagnose/window/run.h"
#include "model/finding.h"

namespace gpuwhy::diagnose {

// Each detector counts the time that its own cause could cost. This shares out every GPU's time among them, so that
// no second is counted twice, and adds what waiting peers lose. Each finding must still be about one GPU.
// Returns each GPU's part of the findings that are more than suspected, sorted by GPU.
std::vector<Loss> apportion_losses(Findings& findings, const Run& run);

}  // namespace gpuwhy::diagnose
