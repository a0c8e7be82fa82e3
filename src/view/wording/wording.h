#pragma once

#include "model/finding.h"
#include "model/sample.h"

namespace gpuwhy::view {

// The only way from a finding to English. Nothing reads the English back.
Wording wording_of(const Finding& finding);

// Turns a summary that speaks of "the GPU" into one that can follow "GPUs 0-3:".
std::string said_of_several_gpus(std::string summary);

// Gives each finding in a history summary its words, so that they outlast any change to the facts that they came from.
void add_wording(Sample& summary, TimeBase time_base);

}  // namespace gpuwhy::view
