#pragma once

#include "model/finding.h"

namespace gpuwhy::diagnose {

// A rank whose stacks show it waiting for its peers has no fault of its own, if one of those has. Its finding goes, and
// its GPU is named as waiting in theirs.
void fold_waiting_ranks(Findings& findings);

}  // namespace gpuwhy::diagnose
