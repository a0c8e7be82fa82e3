#include "ingest/formats.h"

#include <array>

namespace gpuwhy::ingest {

std::span<const LogFormat* const> log_formats() {
  static constexpr std::array kFormats{
      &kSmiTable,        &kSmiDmon,   &kSmiPmon,  &kSmiQuery, &kSmiXml,    &kSmiApps,     &kDcgmiDmon, &kDcgmExporter,
      &kWindowsCounters, &kOwnExport, &kRocmJson, &kRocmCsv,  &kRocmTable, &kIntelGpuTop, &kXpuSmi,    &kGpustat};
  return kFormats;
}

}  // namespace gpuwhy::ingest
