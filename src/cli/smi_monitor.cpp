#include "cli/smi_monitor.h"

#include "cli/smi_flags.h"
#include "cli/smi_run.h"
#include "cli/values.h"

namespace gpuwhy::cli {
namespace {

Result<std::optional<int64_t>> parse_count(const std::string& text) {
  const auto count = parse_integer(text);
  if (!count || *count < 0) return fail("'{}' is not a number of rounds", text);
  return *count == 0 ? std::nullopt : count;
}

struct GpuOptions {
  std::vector<view::smi::GpmColumn> gpm;
  view::smi::Monitor::Format format;
};

Result<> check_gpm_options(const std::string& text) {
  if (text == "d") return {};
  return fail("only d, for whole GPUs, is offered. 'gpuwhy status' shows each MIG instance's activity");
}

void declare_gpu_options(CommandLine& line, GpuOptions& options) {
  line.parsed("--gpm-metrics", "IDS", view::smi::parse_gpm_metrics, options.gpm,
              "Add GPU performance monitoring (GPM) metrics: 2 SM activity, 3 occupancy, 5 tensor, 10 DRAM, 11 to 13 "
              "FP64, FP32 and FP16, "
              "20 and 21 PCIe, 60 and 61 NVLink, or any other of NVML's");
  line.option("--gpm-options", "d", check_gpm_options, "Show GPM metrics for whole GPUs, which is the default");
  line.parsed("--format", "LIST", view::smi::Monitor::parse_format, options.format, "Any of csv, noheader and nounit");
}

}  // namespace

Result<int> run_monitor(CommandLine& line, view::smi::Monitor::Of of, std::string groups,
                        const std::string& groups_help) {
  SmiRun run;
  std::string stamps;
  line.text("-s,--select", "LETTERS", groups, sprint("{} (default {})", groups_help, groups));
  line.parsed("-d,--delay", "SECONDS", parse_positive_duration, run.period,
              "Seconds between updates (default 1, or every reading in a file)");
  line.parsed("-c,--count", "N", parse_count, run.frames, "Stop after this many updates");
  line.text("-o,--options", "LETTERS", stamps, "Begin each row with the date (D), the time (T) or both");
  GpuOptions options;
  if (of == view::smi::Monitor::Of::Gpus) declare_gpu_options(line, options);
  add_smi_options(line, run);
  line.arguments() = split_short_options(line.arguments());
  if (auto ended = line.parse()) return *ended;
  auto monitor = view::smi::Monitor::make(of, groups, stamps);
  if (!monitor) return fail(monitor.error());
  monitor->set_gpm_columns(std::move(options.gpm));
  monitor->set_format(options.format);
  run.source.live.focus = {
      .each_tick = monitor->metrics(), .everything_else = false, .details = false, .gpm_ids = monitor->gpm_ids()};
  return write_frames(std::move(run), [&](const view::smi::Frame& frame) { return monitor->rows(frame); });
}

}  // namespace gpuwhy::cli
