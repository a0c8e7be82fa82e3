#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ingest/nvidia_smi/csv/smi_columns.h"

namespace gpuwhy::ingest {

// Whether these cells could be a row of nvidia-smi's values.
bool looks_like_smi_values(std::span<const std::string_view> cells);

// The columns of a log with no header, if its values leave no doubt about any of them. Otherwise the error, which is to
// follow the log's name, says what to pass, with a guess to check. `lines` all have the same number of cells.
Result<SmiColumns> infer_columns(const std::vector<std::string>& lines);

}  // namespace gpuwhy::ingest
