#include "ingest/trace/readers.h"

#include "base/shell_word.h"
#include "base/text.h"
#include "base/units.h"

namespace gpuwhy::ingest::trace {
namespace {

// Enough of UTF-16 or of a byte-order mark for the tests below.
std::string only_ascii(std::string_view bytes) {
  std::string text(bytes);
  std::erase_if(text, [](char c) { return c == '\0' || (c & 0x80) != 0; });
  return text;
}

bool is_a_chrome_trace(std::string_view text) {
  if (text.starts_with('[')) return contains(text, R"("ph")") && contains(text, R"("pid")");
  return text.starts_with('{') && (contains(text, R"("traceEvents")") ||
                                   (contains(text, R"("schemaVersion")") && contains(text, R"("deviceProperties")")));
}

void note_what_was_left_out(Trace& trace) {
  if (trace.unreadable > 0)
    trace.notes.push_back(sprint("{} in {} could not be read, and {} left out.",
                                 counted(static_cast<double>(trace.unreadable), "event"), base_name(trace.name),
                                 trace.unreadable == 1 ? "is" : "are"));
  if (trace.beyond_limits > 0 || trace.names.is_full())
    trace.notes.push_back(
        sprint("{} has more events or names than gpuwhy keeps, so the last ones are left out. Trace fewer steps.",
               base_name(trace.name)));
}

}  // namespace

TraceFormat trace_format_of(std::string_view start) {
  if (start.starts_with("SQLite format 3")) return TraceFormat::NsysSqlite;
  if (start.starts_with("NVIDIA Tegra Profiler Report")) return TraceFormat::NsysReport;
  const std::string text = only_ascii(start.substr(0, kBytesToTellTrace));
  if (is_a_chrome_trace(trim(text))) return TraceFormat::Pytorch;
  TraceFormat best = TraceFormat::None;
  if (!contains_any(lowercase(text), {"corrid", "instances"})) return best;
  // On its standard output, `nsys stats` says what it is doing, and may print several reports.
  const std::string lines = replaced(text, "\r", "\n");
  for (const std::string_view line : split(lines, '\n')) best = std::min(best, format_of_nsys_header(line));
  return best;
}

Result<std::unique_ptr<Trace>> read_trace(TraceFormat format, std::unique_ptr<os::Input> input,
                                          const std::string& path) {
  auto trace = std::make_unique<Trace>();
  trace->name = input->name();
  if (format == TraceFormat::NsysReport) {
    return fail(
        "{} is in Nsight Systems' own format. Export it, and pass the .sqlite file: nsys export --type sqlite {}",
        trace->name, word_to_paste(trace->name, "FILE"));
  }
  const auto stream = input->stream();
  const auto read = format == TraceFormat::Pytorch      ? read_pytorch_trace(std::move(input), *trace)
                    : format == TraceFormat::NsysSqlite ? read_nsys_sqlite(*input, path, *trace)
                                                        : read_nsys_csv(std::move(input), *trace);
  if (!read) return fail(read.error());
  if (stream) std::ranges::move(stream->notes(), std::back_inserter(trace->notes));
  note_what_was_left_out(*trace);
  return trace;
}

}  // namespace gpuwhy::ingest::trace
