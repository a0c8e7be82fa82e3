#pragma once

#include "sources/open_source.h"

namespace gpuwhy::sources {

// A running dcgm-exporter, with a sample whenever it has new readings. Null if `remote` is something else.
Result<std::unique_ptr<Source>> open_dcgm_exporter(net::Remote remote, const SourceOptions& options);

// Adds the activity and traffic counters of the exporter at `url` to the GPUs of `source` that have none of their own.
std::unique_ptr<Source> with_dcgm_counters(std::unique_ptr<Source> source, const std::string& url,
                                           const SourceOptions& options);

}  // namespace gpuwhy::sources
