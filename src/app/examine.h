#pragma once

#include "diagnose/resolve/summarize.h"
#include "sources/open_source.h"
#include "view/report/history.h"

namespace gpuwhy::app {

struct Examined {
  diagnose::Diagnosis diagnosis;
  SourceInfo source;
};

// Reads a source to its end, and diagnoses it. With no length, this machine is watched for 10 s, or up to 2 minutes
// while a hang is suspected. `history`, if given, is filled in for a report.
Result<Examined> examine(sources::SourceOptions options, const diagnose::Assumptions& assumptions,
                         view::History* history = nullptr);

}  // namespace gpuwhy::app
