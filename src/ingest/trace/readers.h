#pragma once

#include <memory>
#include <string_view>

#include "ingest/trace/trace.h"
#include "os/input.h"

// A reader for each kind of file that profilers write.
namespace gpuwhy::ingest::trace {

// From the most telling to the least.
enum class TraceFormat : uint8_t { Pytorch, NsysSqlite, NsysTimeline, NsysSummary, NsysReport, None };

inline constexpr size_t kBytesToTellTrace = size_t{1} << 18;

// By a file's first bytes, unpacked.
TraceFormat trace_format_of(std::string_view start);

// `path` is the file that holds exactly these bytes, or empty if they come from a pipe or were unpacked.
Result<std::unique_ptr<Trace>> read_trace(TraceFormat format, std::unique_ptr<os::Input> input,
                                          const std::string& path);

// These are what it chooses among.
Result<> read_pytorch_trace(std::unique_ptr<os::Input> input, Trace& trace);
Result<> read_nsys_sqlite(os::Input& input, const std::string& path, Trace& trace);
Result<> read_nsys_csv(std::unique_ptr<os::Input> input, Trace& trace);

// NsysTimeline, NsysSummary or None.
TraceFormat format_of_nsys_header(std::string_view line);

}  // namespace gpuwhy::ingest::trace
