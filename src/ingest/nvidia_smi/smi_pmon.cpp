// `nvidia-smi pmon`, and our own: a row for each process on each GPU, or one of dashes for a GPU that has none.
// Processes' shares do not add up to the GPU's utilization, so a GPU gets only their number.
#include <algorithm>
#include <array>

#include "ingest/formats.h"
#include "ingest/nvidia_smi/smi_monitor.h"
#include "ingest/nvidia_smi/smi_values.h"
#include "ingest/round/logged_values.h"

namespace gpuwhy::ingest {
namespace {

constexpr auto kColumns = std::to_array<MonitorColumn>({
    {"sm", Metric::ClientUtilization},
    {"mem", Metric::ClientMemoryBusy},
    {"enc", Metric::ClientEncoder},
    {"dec", Metric::ClientDecoder},
    {"fb", Metric::ClientMemory},
});

class PmonParser final : public MonitorParser {
 public:
  explicit PmonParser(const LogOptions& options) : MonitorParser(SmiMonitor::Processes, kColumns, options) {}

 private:
  Result<bool> take_row(Row& row) override {
    const auto pid = parse_id(row.pid);
    if (!pid && row.pid != "-") return false;
    if (starts_round(row, pid)) end_round(row.time);
    if (gpus_.empty()) time_ = row.time;
    if (gpus_.empty() || gpus_.back().entity.index != row.gpu) {
      gpus_.emplace_back().entity.index = row.gpu;
      gpus_.back().lists_processes = true;
    }
    row_time_ = row.time;
    if (pid) {
      gpus_.back().processes.push_back({.pid = *pid,
                                        .type = smi_text(row.type),
                                        .program = smi_program(row.command),
                                        .values = std::move(row.values)});
    }
    return count_entry().map([] { return true; });
  }

  bool starts_round(const Row& row, std::optional<int> pid) const {
    if (gpus_.empty()) return false;
    const SmiGpu& gpu = gpus_.back();
    if (row.gpu != gpu.entity.index) return row.gpu < gpu.entity.index;
    if (!pid || gpu.processes.empty() || (row.time && row_time_ && row.time->time != row_time_->time)) return true;
    return std::ranges::find(gpu.processes, *pid, &SmiProcess::pid) != gpu.processes.end();
  }

  std::optional<Timestamp> row_time_;  // of the last one
};

}  // namespace

const LogFormat kSmiPmon{
    "nvidia-smi-pmon", "nvidia-smi pmon",
    [](std::string_view line) { return is_monitor_header(line, SmiMonitor::Processes); },
    [](const LogOptions& options) -> std::unique_ptr<LogParser> { return std::make_unique<PmonParser>(options); }};

}  // namespace gpuwhy::ingest
