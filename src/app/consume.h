#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "diagnose/engine.h"
#include "model/source.h"

namespace gpuwhy::app {

struct Progress {
  std::string verb;                // "Watching"; empty for no progress line
  std::optional<Duration> length;  // of a live watch
};

// Hands each sample to `take` until the source ends or the user asks to stop. Meanwhile it shows progress on a
// terminal, and tells at once of a live driver's failure.
Result<> consume(Source& source, const Progress& progress, const std::function<Result<>(Sample&)>& take);

// The engine's diagnosis, with the source's own notes in front.
diagnose::Diagnosis conclude(diagnose::Engine& engine, const Source& source);

}  // namespace gpuwhy::app
