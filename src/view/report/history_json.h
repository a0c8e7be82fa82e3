#pragma once

#include <string>

#include "diagnose/window/run.h"
#include "view/report/history.h"

namespace gpuwhy::view {

// The `History` of web/types.d.ts. A GPU's number there is its position in `run.gpus`.
std::string history_json(const History& history, const diagnose::Run& run);

// "GPU 3", with its host where the run has several.
std::string report_gpu_label(const Entity& gpu, const diagnose::Run& run);

}  // namespace gpuwhy::view
