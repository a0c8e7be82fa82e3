#pragma once

#include "model/finding.h"
#include "model/sample.h"

namespace gpuwhy::view {

// The only way from a finding to English. Nothing reads the English back.
Wording wording_of(const Finding& finding);

// Gives each finding in a history summary its words, so that they outlast any change to the facts that they came from.
void add_wording(Sample& summary, TimeBase time_base);

}  // namespace gpuwhy::view
