#pragma once

#include "ingest/nvidia_smi/smi_listing.h"

// What the fields of a GPU in `nvidia-smi -q` mean. smi_report.h says how they are named.
namespace gpuwhy::ingest {

bool is_report_field(std::string_view path);

// Fills in the GPU's description and readings from the values at those paths.
void read_report_fields(const std::map<std::string, std::string, std::less<>>& fields, SmiGpu& gpu);

}  // namespace gpuwhy::ingest
