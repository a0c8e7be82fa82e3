#pragma once

#include <functional>

#include "diagnose/resolve/summarize.h"
#include "sources/open_source.h"

namespace gpuwhy::app {

struct Examined {
  diagnose::Diagnosis diagnosis;
  SourceInfo source;
};

// Reads a source to its end, and diagnoses it. With no length, this machine is watched for 10 s, or up to 2 minutes
// while a hang is suspected. `also` sees each sample.
Result<Examined> examine(sources::SourceOptions options, const diagnose::Assumptions& assumptions,
                         const std::function<void(const Sample&)>& also = {});

}  // namespace gpuwhy::app
