#pragma once

#include "ingest/trace/traced_gpu.h"

namespace gpuwhy::ingest::trace {

inline constexpr size_t kMostTracedGpus = 512;

// One job's traces as one source. Each rank is a GPU, and a rank's traces follow each other.
Result<std::unique_ptr<Source>> trace_source(std::string name, std::vector<TracedFile> files,
                                             std::vector<std::string> notes = {});

}  // namespace gpuwhy::ingest::trace
