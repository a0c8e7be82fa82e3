#pragma once

#include <string>
#include <string_view>

#include "model/sample.h"

// Single values, as nvidia-smi writes them in all its forms.
namespace gpuwhy::ingest {

// Whether it is a number, or one of the ways to say that there is none.
bool is_smi_value(std::string_view text);

// Adds "81559 MiB", "52C", "P0", "Not Active" or "N/A" in the metric's base unit, or as absent. Of several values for
// one metric, the first that is present stays.
void add_smi_value(Observation& observation, Metric metric, std::string_view text);

// Whether most of what every working GPU can tell has failed. A fan's or a power sensor's error alone is common.
bool gives_only_errors(const Observation& gpu);
inline constexpr std::string_view kOnlyErrors = "ERR! or Unknown Error for its basic readings";

// A name or a version, at a bounded length. Empty for "N/A" and its like.
std::string smi_text(std::string_view text);

// A process's name without its arguments, which programs that rename themselves leave in, secrets and all.
std::string smi_program(std::string_view name);

}  // namespace gpuwhy::ingest
