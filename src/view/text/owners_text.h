#pragma once

#include "diagnose/resolve/summarize.h"
#include "view/text/table.h"

namespace gpuwhy::view {

// Rows of a label and its figures: each owner's part, and what the split rests on. None unless there are several.
Rows owner_rows(const diagnose::Diagnosis& diagnosis);

}  // namespace gpuwhy::view
