#pragma once

#include <string>
#include <string_view>

#include "diagnose/baseline/compare.h"
#include "view/report/history.h"

// The one JSON document from which web/ draws a page. web/types.d.ts has its shape, which is not a public contract.
namespace gpuwhy::view {

struct ReportedRun {
  const diagnose::Diagnosis& diagnosis;
  const SourceInfo& source;
  const History& history;  // of the same samples
};

std::string report_document(const ReportedRun& run, std::string_view version);
std::string comparison_document(const diagnose::Comparison& comparison, const std::string& currency,
                                const ReportedRun& before, const ReportedRun& after, std::string_view version);

// What to call a source on a page: a file's name without its folders, or the machine that was watched.
std::string report_name(const ReportedRun& run);

}  // namespace gpuwhy::view
