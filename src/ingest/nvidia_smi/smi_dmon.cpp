// `nvidia-smi dmon`, and our own: a row for each GPU in each round.
#include <array>

#include "ingest/formats.h"
#include "ingest/nvidia_smi/smi_monitor.h"

namespace gpuwhy::ingest {
namespace {

constexpr auto kColumns = std::to_array<MonitorColumn>({
    {"pwr", Metric::Power},
    {"temp", Metric::Temperature},
    {"gtemp", Metric::Temperature},
    {"mtemp", Metric::MemoryTemperature},
    {"sm", Metric::Utilization},  // whatever its name says: it is not the SMs' activity
    {"mem", Metric::MemoryBusy},
    {"enc", Metric::Encoder},
    {"dec", Metric::Decoder},
    {"jpg", Metric::Jpeg},
    {"ofa", Metric::OpticalFlow},
    {"mclk", Metric::MemoryClock},
    {"pclk", Metric::SmClock},
    {"pviol", Metric::ThrottlePowerCap},
    {"tviol", Metric::ThrottleThermal},
    {"fb", Metric::MemoryUsed},
    {"bar1", Metric::Bar1Used},
    {"sbecc", Metric::EccCorrected},
    {"dbecc", Metric::EccUncorrected},
    {"pci", Metric::PcieReplays},
    {"rxpci", Metric::PcieRx},
    {"txpci", Metric::PcieTx},
    // --gpm-metrics
    {"smutil", Metric::SmActive},
    {"smocc", Metric::SmOccupancy},
    {"mmaact", Metric::TensorActive},
    {"dram", Metric::DramActive},
    {"fp64", Metric::Fp64Active},
    {"fp32", Metric::Fp32Active},
    {"fp16", Metric::Fp16Active},
    {"pcirx", Metric::PcieRx},
    {"pcitx", Metric::PcieTx},
    {"nvlrx", Metric::NvlinkRx},
    {"nvltx", Metric::NvlinkTx},
    // gpuwhy dmon -s a
    {"smact", Metric::SmActive},
    {"tensor", Metric::TensorActive},
});

class DmonParser final : public MonitorParser {
 public:
  explicit DmonParser(const LogOptions& options) : MonitorParser(SmiMonitor::Gpus, kColumns, options) {}

 private:
  Result<bool> take_row(Row& row) override {
    if (!gpus_.empty() && row.gpu <= gpus_.back().entity.index) {
      last_gpu_ = gpus_.back().entity.index;
      end_round(row.time);
    }
    if (gpus_.empty()) time_ = row.time;
    if (row.gpu > last_gpu_) last_gpu_.reset();
    SmiGpu& gpu = gpus_.emplace_back();
    gpu.entity.index = row.gpu;
    gpu.values = std::move(row.values);
    if (auto counted = count_entry(); !counted) return fail(counted.error());
    if (row.gpu == last_gpu_) end_round(std::nullopt);
    return true;
  }

  std::optional<int> last_gpu_;  // of a round, once that is known
};

}  // namespace

const LogFormat kSmiDmon{
    "nvidia-smi-dmon", "nvidia-smi dmon",
    [](std::string_view line) { return is_monitor_header(line, SmiMonitor::Gpus); },
    [](const LogOptions& options) -> std::unique_ptr<LogParser> { return std::make_unique<DmonParser>(options); }};

}  // namespace gpuwhy::ingest
