#include <algorithm>
#include <array>

#include "base/safe_text.h"
#include "base/text.h"
#include "ingest/text/csv_cells.h"
#include "ingest/text/line_reader.h"
#include "ingest/trace/readers.h"

// The reports cuda_gpu_trace, cuda_gpu_kern_sum and cuda_gpu_sum of `nsys stats --format csv`.
namespace gpuwhy::ingest::trace {
namespace {

constexpr size_t kLongestLabel = 100;
constexpr size_t kLongestHeader = 1024;

constexpr auto kUnits = std::to_array<std::pair<std::string_view, int64_t>>({{"us", kMicrosecond},
                                                                             {"usec", kMicrosecond},
                                                                             {"µs", kMicrosecond},
                                                                             {"ms", kMillisecond},
                                                                             {"msec", kMillisecond},
                                                                             {"s", kSecond},
                                                                             {"sec", kSecond},
                                                                             {"KB", 1000},
                                                                             {"MB", 1'000'000},
                                                                             {"GB", 1'000'000'000},
                                                                             {"KiB", 1 << 10},
                                                                             {"MiB", 1 << 20},
                                                                             {"GiB", 1 << 30}});

// A header such as "Start (ns),Duration (ns),CorrId", and the row that was read last.
class Report {
 public:
  explicit Report(std::string_view header) : delimiter_(guess_delimiter(header)) {
    split_cells(header, delimiter_, cells_);
    width_ = cells_.size();
    for (size_t i = 0; i < width_; ++i) {
      const size_t bracket = std::min(cells_[i].find('('), cells_[i].size());
      const auto* unit = std::ranges::find_if(kUnits, [&](const auto& row) {
        return lowercase(cells_[i].substr(bracket)) == lowercase(sprint("({})", row.first));
      });
      columns_.try_emplace(lowercase(trim(cells_[i].substr(0, bracket))),
                           Column{i, unit == kUnits.end() ? 1 : unit->second});
    }
  }

  TraceFormat format() const {
    const auto has = [&](const char* name) { return columns_.contains(name); };
    if (has("start") && has("duration") && has("corrid") && has("grdx") && has("name"))
      return TraceFormat::NsysTimeline;
    return has("total time") && has("instances") && (has("name") || (has("operation") && has("category")))
               ? TraceFormat::NsysSummary
               : TraceFormat::None;
  }

  // Whether it has all the cells.
  bool take(std::string_view line) {
    split_cells(line, delimiter_, cells_);
    return cells_.size() >= width_;
  }

  std::string_view text(std::string_view name) const {
    const auto column = columns_.find(name);
    return column == columns_.end() ? "" : cells_[column->second.position];
  }

  // In nanoseconds or bytes, where it has a unit.
  std::optional<int64_t> number(std::string_view name) const {
    const auto column = columns_.find(name);
    if (column == columns_.end()) return std::nullopt;
    const auto quantity = parse_quantity(cells_[column->second.position], column->second.unit == 1);
    return quantity && quantity->unit.empty() ? to_nanos(quantity->number, column->second.unit) : std::nullopt;
  }

  int64_t count(std::string_view name) const { return number(name).value_or(0); }

 private:
  struct Column {
    size_t position;
    int64_t unit;
  };

  char delimiter_;
  size_t width_;
  std::map<std::string, Column, std::less<>> columns_;
  std::vector<std::string_view> cells_;
};

// "[CUDA memcpy Host-to-Device]", or "[CUDA memcpy HtoD]" before 2023.
WorkKind kind_of(std::string_view name) {
  if (!name.starts_with("[CUDA ")) return WorkKind::Kernel;
  if (contains_any(name, {"Host-to-Device", "HtoD"})) return WorkKind::CopyToGpu;
  return contains_any(name, {"Device-to-Host", "DtoH"}) ? WorkKind::CopyFromGpu : WorkKind::OtherCopy;
}

bool add_event(const Report& row, Trace& trace) {
  const auto start = row.number("start");
  const auto duration = row.number("duration");
  if (!start || !duration) return false;
  // "NVIDIA L20 (0)"
  const std::string_view device = row.text("device");
  const size_t bracket = std::min(device.rfind('('), device.size());
  const std::string_view number =
      bracket + 2 < device.size() ? device.substr(bracket + 1, device.size() - bracket - 2) : "";
  const int index = clamped<int>(parse_integer(number).value_or(0));
  const WorkKind kind = kind_of(row.text("name"));
  trace.add(index, {.start = *start,
                    .end = *start + *duration,
                    .size = clamped<uint64_t>(kind == WorkKind::Kernel
                                                  ? volume_of(row.count("grdx"), row.count("grdy"), row.count("grdz"))
                                                  : row.count("bytes")),
                    .name = trace.names.id_of(row.text("name")),
                    .shared_bytes = clamped<uint32_t>(row.count("stcsmem") + row.count("dymsmem")),
                    .threads = clamped<uint16_t>(volume_of(row.count("blkx"), row.count("blky"), row.count("blkz"))),
                    .registers = clamped<uint8_t>(row.count("reg/trd")),
                    .kind = kind,
                    .is_pageable = row.text("srcmemkd") == "Pageable" || row.text("dstmemkd") == "Pageable"});
  if (const auto known = trace.devices.find(index); known != trace.devices.end() && known->second.events.size() == 1) {
    known->second.name = shortened(trim(device.substr(0, bracket)), kLongestLabel);
    known->second.sms = sm_layout_of(known->second.name);
  }
  return true;
}

bool add_sum(const Report& row, Trace& trace) {
  const auto time = row.number("total time");
  const auto calls = row.number("instances");
  if (!time || !calls || *calls == 0) return false;
  const std::string_view name = row.text("name").empty() ? row.text("operation") : row.text("name");
  if (kind_of(name) == WorkKind::Kernel && trace.sums.size() < kMostDeviceEvents)
    trace.sums.push_back({trace.names.id_of(name), clamped<uint32_t>(*calls), *time});
  return true;
}

}  // namespace

TraceFormat format_of_nsys_header(std::string_view line) {
  return line.size() < kLongestHeader && contains_any(lowercase(line), {"corrid", "instances"}) ? Report(line).format()
                                                                                                : TraceFormat::None;
}

Result<> read_nsys_csv(std::unique_ptr<os::Input> input, Trace& trace) {
  LineReader lines(std::move(input));
  std::optional<Report> report;
  TraceFormat format = TraceFormat::None;
  while (true) {
    const auto line = lines.next();
    if (!line) return fail(line.error());
    if (!*line) break;
    const std::string text = replaced(std::string((*line)->text), "\xC2\xA0", " ");  // a spreadsheet's no-break spaces
    if (const TraceFormat begun = format_of_nsys_header(text); begun != TraceFormat::None) {
      // Two summaries in one output are of the same kernels.
      format = begun == TraceFormat::NsysSummary && !trace.sums.empty() ? TraceFormat::None : begun;
      report.emplace(text);
    } else if (text.starts_with("Processing [") || trim(text).starts_with("** ")) {
      format = TraceFormat::None;
    } else if (report && format != TraceFormat::None && text.find_first_not_of(" \t,;") != std::string_view::npos) {
      // Only a quoted name shows that it has its end.
      const bool is_cut = !(*line)->terminated && std::ranges::count(text, '"') % 2 != 0;
      const auto add = format == TraceFormat::NsysTimeline ? add_event : add_sum;
      if (!is_cut && report->take(text) && add(*report, trace)) continue;
      if ((*line)->terminated) {
        ++trace.unreadable;
      } else {
        trace.note_cut();
      }
    }
  }
  if (trace.device_events > 0) trace.sums.clear();
  if (trace.device_events == 0 && trace.sums.empty())
    return fail("{} has no GPU events: its report has no rows", trace.name);
  trace.format = trace.sums.empty() ? "nsys-gpu-trace" : "nsys-kernel-summary";
  return {};
}

}  // namespace gpuwhy::ingest::trace
