#pragma once

#include <optional>
#include <string>

#include "base/json_writer.h"
#include "diagnose/window/run.h"
#include "view/report/history.h"
#include "view/text/servers_text.h"

namespace gpuwhy::view {

// To 15 digits, which drops the noise of floating point at any magnitude. Omitted unless it is finite.
Json report_number(std::optional<double> value);

// In seconds from the history's start, to a millisecond.
Json report_time(Time time, const History& history);
Json spells_json(const std::vector<Spell>& spells, const History& history);

// The `History` of web/types.d.ts. A GPU's number there is its position in `run.gpus`.
Json history_json(const History& history, const diagnose::Run& run, const Servers& servers);

// "GPU 3", with its host where the run has several.
std::string report_gpu_label(const Entity& gpu, const diagnose::Run& run);

}  // namespace gpuwhy::view
