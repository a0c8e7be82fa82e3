#include "sources/trace_files.h"

#include <algorithm>

#include "base/text.h"
#include "base/units.h"
#include "ingest/trace/readers.h"
#include "ingest/trace/trace_source.h"
#include "os/file.h"
#include "os/signals.h"
#include "sources/plain_files.h"
#include "sources/wandb_runs.h"

namespace gpuwhy::sources {
namespace {

using namespace ingest::trace;

TraceFormat format_of(os::Input& input, bool may_wait) {
  auto start = input.peek(1);
  while (start && start->size() < kBytesToTellTrace && (may_wait || !input.is_dry())) {
    const size_t had = start->size();
    start = input.peek(had + 1);
    if (start && start->size() == had) break;
  }
  const bool is_a_report = input.name().ends_with(".nsys-rep") || input.name().ends_with(".qdrep");
  return is_a_report ? TraceFormat::NsysReport : trace_format_of(start.value_or(""));
}

TraceFormat format_of(const std::string& path) {
  const auto input = open_plain_file(path);
  return input ? format_of(**input, true) : TraceFormat::None;
}

bool is_a_trace(const std::string& path) { return format_of(path) != TraceFormat::None; }

std::vector<std::string> files_beside_traces(const std::string& folder) {
  const auto run_file = wandb_file_in(folder);
  return run_file && !*run_file ? files_beside(folder, is_a_trace) : std::vector<std::string>();
}

// Such a name promises a trace, so its being none is worth a word.
bool is_named_like_a_trace(std::string_view path) { return contains_any(base_name(path), {".json", ".sqlite"}); }

Result<TracedFile> read_trace_file(const std::string& path) {
  auto input = open_plain_file(path);
  if (!input) return fail("{} cannot be read: {}", path, input.error().message);
  const TraceFormat format = format_of(**input, true);
  if (format == TraceFormat::None) return fail("{} is not a trace", path);
  const bool is_as_on_disk = os::read_file(path, 6).value_or("").starts_with("SQLite");
  return read_trace(format, std::move(*input), is_as_on_disk ? path : "").and_then(measure);
}

}  // namespace

std::vector<std::string> take_trace_paths(std::vector<std::string>& paths) {
  std::vector<std::string> taken;
  std::erase_if(paths, [&](const std::string& path) {
    const bool is_one = path != "-" && os::is_folder(path) ? !files_beside_traces(path).empty() : is_a_trace(path);
    if (is_one) taken.push_back(path);
    return is_one;
  });
  return taken;
}

Result<std::unique_ptr<Source>> open_traces(const std::vector<std::string>& paths) {
  std::multimap<TraceFormat, std::string> by_format;
  for (const std::string& path : paths) {
    for (std::string& file : os::is_folder(path) ? files_beside_traces(path) : std::vector{path})
      by_format.emplace(format_of(file), std::move(file));
  }
  // Nsight leaves its report, the export and the CSV files side by side, and they all say the same.
  const TraceFormat best = by_format.empty() ? TraceFormat::None : by_format.begin()->first;
  std::vector<TracedFile> files;
  std::vector<Error> errors;
  size_t lesser = 0;
  for (const auto& [format, path] : by_format) {
    if (format != best && !(format == TraceFormat::None && is_named_like_a_trace(path))) {
      lesser += format < TraceFormat::NsysReport ? 1 : 0;
    } else if (auto file = read_trace_file(path)) {
      files.push_back(std::move(*file));
    } else {
      errors.push_back(file.error());
    }
    if (os::stop_requested()) return fail("stopped before all the traces were read");
  }
  if (files.empty()) return errors.empty() ? fail("there is no trace in {}", paths.front()) : fail(errors.front());
  std::vector<std::string> notes;
  if (!errors.empty())
    notes.push_back(sprint("{} left out: {}",
                           errors.size() == 1 ? "One file is" : sprint("{} files are", errors.size()),
                           as_sentence(errors.front().message)));
  if (lesser > 0)
    notes.push_back(sprint("Only the traces in the most detailed format were read, which leaves out {}.",
                           counted(static_cast<double>(lesser), "file")));
  std::string name = name_of_files(paths, files.size());
  return trace_source(std::move(name), std::move(files), std::move(notes));
}

bool is_trace(os::Input& input) { return format_of(input, false) != TraceFormat::None; }

Result<std::unique_ptr<Source>> open_trace(std::unique_ptr<os::Input> input) {
  const std::string name = input->name();
  const TraceFormat format = format_of(*input, false);
  return read_trace(format, std::move(input), "").and_then(measure).and_then([&](TracedFile file) {
    return trace_source(name, {std::move(file)});
  });
}

}  // namespace gpuwhy::sources
