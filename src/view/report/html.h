#pragma once

#include <string>
#include <string_view>

#include "view/report/document.h"

// Whole pages, which load nothing else.
namespace gpuwhy::view {

std::string report_page(const ReportedRun& run, std::string_view version);
std::string comparison_page(const diagnose::Comparison& comparison, const std::string& currency,
                            const ReportedRun& before, const ReportedRun& after, std::string_view version);

// The page of `serve`, which asks that server for its documents.
std::string live_page();

// False in a build without uPlot.
bool report_has_charts();

}  // namespace gpuwhy::view
