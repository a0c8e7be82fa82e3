#pragma once

#include "base/json_writer.h"
#include "diagnose/resolve/summarize.h"

// Where the GPUs' time and money went: the `Share`s and `Losses` of web/types.d.ts.
namespace gpuwhy::view {

// All the GPUs' time, by state.
Json states_json(const diagnose::Run& run);

// Each kind of finding that lost time, and their sum. Omitted if there is none.
Json losses_json(const diagnose::Diagnosis& diagnosis);

}  // namespace gpuwhy::view
