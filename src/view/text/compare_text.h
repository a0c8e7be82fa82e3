#pragma once

#include <array>
#include <string>

#include "diagnose/baseline/compare.h"
#include "os/console.h"
#include "view/text/table.h"
#include "view/text/trace_text.h"

namespace gpuwhy::view {

// A comparison's wording, for any format to lay out.
struct ComparisonWords {
  Cell headline;
  Table changes;
  std::string coverage;  // the time and the GPUs that the table's averages cover; empty if it has none
  std::optional<TitledTable> kernels;
  Rows remarks;  // a label and a sentence: findings that went or came, and notes
};

ComparisonWords words_for(const diagnose::Comparison& comparison, const std::string& currency);

std::string compare_text(const diagnose::Comparison& comparison, const std::array<SourceInfo, 2>& sources,
                         const std::string& currency, const os::Display& display);

}  // namespace gpuwhy::view
