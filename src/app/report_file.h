#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "view/report/document.h"

namespace gpuwhy::app {

// Fails if the report would replace a file that it may not, or one of those `in_use`, or has no folder to go in. It
// changes nothing, so it can be asked before a long watch. An empty path means no report, and passes.
Result<> check_report_file(const std::string& path, bool replace, const std::vector<std::string>& in_use = {});

// The file is private if the `runs` that the page shows have other users' command lines or stacks.
Result<> write_report_file(const std::string& path, bool replace, std::string_view page,
                           std::initializer_list<view::ReportedRun> runs);

// For any output that is complete before it is written. "-" is stdout.
Result<> write_whole_file(const std::string& path, bool replace, std::string_view text, bool is_private);

}  // namespace gpuwhy::app
