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

}  // namespace

Result<int> run_monitor(CommandLine& line, view::smi::Monitor::Of of, std::string groups,
                        const std::string& groups_help) {
  SmiRun run;
  std::string stamps;
  line.text("-s,--select", "LETTERS", groups, sprint("{} (default {})", groups_help, groups));
  line.parsed("-d,--delay", "SECONDS", parse_positive_duration, run.period,
              "Time between rounds (default 1; of a file, every reading)");
  line.parsed("-c,--count", "N", parse_count, run.frames, "Stop after this many rounds");
  line.text("-o,--options", "LETTERS", stamps, "Begin each row with D, the date, or T, the time");
  add_smi_options(line, run);
  line.arguments() = split_short_options(line.arguments());
  if (auto ended = line.parse()) return *ended;
  auto monitor = view::smi::Monitor::make(of, groups, stamps);
  if (!monitor) return fail(monitor.error());
  run.source.live.focus = {.each_tick = monitor->metrics(), .everything_else = false, .details = false};
  return write_frames(std::move(run), [&](const view::smi::Frame& frame) { return monitor->rows(frame); });
}

}  // namespace gpuwhy::cli
