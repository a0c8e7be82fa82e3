#pragma once

#include <array>
#include <string>
#include <vector>

#include "diagnose/baseline/compare.h"
#include "diagnose/resolve/summarize.h"
#include "diagnose/window/status.h"
#include "view/text/sensors_text.h"

// The JSON of docs/reference/json.md. Keys are a public contract: add to them, never rename.
namespace gpuwhy::view {

std::string explain_json(const diagnose::Diagnosis& diagnosis, const SourceInfo& source);
std::string status_json(const std::vector<diagnose::GpuStatus>& gpus, const SourceInfo& source, bool on_one_line,
                        bool with_unread, const SensorList& sensors,
                        const std::vector<diagnose::ServerFigures>& servers);

std::string current_findings_json(const Findings& findings, const diagnose::Assessment& assessment);

std::string mfu_json(const diagnose::ModelEfficiency& efficiency, const diagnose::Workload& workload);
std::string compare_json(const diagnose::Comparison& comparison, const std::array<SourceInfo, 2>& sources);

}  // namespace gpuwhy::view
