#include "view/report/charts.h"

#include "base/units.h"

namespace gpuwhy::view {
namespace {

using diagnose::ServerLoad;

constexpr ChartUnit kRatio{"ratio", 0.001};
constexpr ChartUnit kBytes{"bytes", kMiB};
constexpr ChartUnit kWatts{"watts", 0.1};
constexpr ChartUnit kCelsius{"celsius", 0.1};
constexpr ChartUnit kHertz{"hertz", 1e6};
constexpr ChartUnit kCores{"cores", 0.01};
constexpr ChartUnit kTraffic{"bytes_per_second", 0};
constexpr ChartUnit kRate{"per_second", 0};
constexpr ChartUnit kCount{"count", 0.1};
constexpr ChartUnit kSeconds{"seconds", 0};

constexpr std::string_view kReported = "The job reports this figure. It is the sum over all ranks.";

constexpr auto kCharts = std::to_array<ChartInfo>({
    {Metric::ServerRunning, "Requests running", kCount, true, {}, "Requests that the server is working on."},
    {Metric::ServerWaiting, "Requests waiting", kCount, true, {}, "Requests in the server's queue."},
    {Metric::ServerKvUse,
     "KV cache",
     kRatio,
     true,
     {},
     "How full the key-value (KV) cache is, on the server's fullest engine."},
    {&ServerLoad::tokens_per_second, "Tokens generated", kRate, true, {}, "The sum over all the server's requests."},
    {&ServerLoad::first_token_seconds, "Time to first token", kSeconds, true, {}, "The mean over requests."},
    {&ServerLoad::token_gap_seconds,
     "Time between tokens",
     kSeconds,
     true,
     {},
     "The mean time between two tokens of one request."},
    {Metric::Utilization,
     "Utilization",
     kRatio,
     true,
     {},
     "Share of time in which any kernel ran. A tiny kernel counts as much as one that fills the GPU."},
    {Metric::JobTokens, "Tokens", kRate, true, {}, kReported},
    {Metric::JobGeneratedTokens, "Generated tokens", kRate},
    {Metric::JobSamples, "Samples", kRate, true, {}, kReported},
    {Metric::JobSteps, "Steps", kRate, true, {}, kReported},
    {Metric::Power, "Power", kWatts, true, Metric::PowerLimit,
     "The board's power draw. Power near the limit is a good sign of real work."},
    {Metric::MemoryUsed, "Memory", kBytes, true, Metric::MemoryTotal,
     "GPU memory that is allocated. It includes caches, such as PyTorch's."},
    {Metric::SmActive,
     "SMs active",
     kRatio,
     true,
     {},
     "Share of the streaming multiprocessors (SMs, the GPU's cores) that had work, even if it waited for memory."},
    {Metric::TensorActive,
     "Tensor cores active",
     kRatio,
     true,
     {},
     "Share of time in which the tensor cores worked, in any precision."},
    {Metric::DramActive,
     "Memory bandwidth",
     kRatio,
     true,
     {},
     "Share of the peak memory bandwidth in use. Real jobs reach about 80% at most."},
    {Metric::MemoryBusy,
     "Memory controller busy",
     kRatio,
     true,
     {},
     "Share of time in which GPU memory was read or written. It does not show how full the memory is."},
    {Metric::Temperature, "Temperature", kCelsius, true, {}, "The temperature of the GPU's core."},
    {Metric::SmClock, "Clock", kHertz, true, Metric::SmClockMax, "The clock speed of the GPU's cores."},
    {Metric::ThrottlePowerCap,
     "Power throttling",
     kRatio,
     false,
     {},
     "Share of time in which the power limit lowered the clock. This is normal under full load."},
    {Metric::ThrottleThermal,
     "Thermal throttling",
     kRatio,
     false,
     {},
     "Share of time in which the driver lowered the clock to cool the GPU."},
    {Metric::ThrottleHardware,
     "Hardware slowdown",
     kRatio,
     false,
     {},
     "Share of time in which the hardware cut the clock to half or less."},
    {Metric::Encoder, "Video encoder", kRatio, false},
    {Metric::Decoder, "Video decoder", kRatio, false},
    {Metric::PcieRx, "PCIe in", kTraffic, false},
    {Metric::PcieTx, "PCIe out", kTraffic, false},
    {Metric::NvlinkTx, "NVLink out", kTraffic, false},
    {HostSignal::MainCpu, "Main process CPU", kCores, true, {}, "CPU use of the process that uses the GPU."},
    {HostSignal::WorkerCpu,
     "Data loader CPU",
     kCores,
     false,
     {},
     "CPU use of all the child processes that look like data loader workers."},
    {Metric::HostCpuBusy, "Host CPU", kCores},
    {Metric::HostIowait,
     "Host waiting for I/O",
     kCores,
     false,
     {},
     "How many CPU cores were idle while they waited for storage (iowait)."},
    {Metric::HostMemoryAvailable, "Host memory available", kBytes},
    {Metric::HostDiskRead, "Disk reads", kTraffic, false, {}, "Bytes read from the host's physical disks."},
    {Metric::HostDiskWritten, "Disk writes", kTraffic, false, {}, "Bytes written to the host's physical disks."},
    {HostSignal::WriteRate,
     "Job's writes",
     kTraffic,
     false,
     {},
     "Bytes that the GPU's process and its children wrote to storage."},
    {Metric::HostNetworkReceived, "Network in", kTraffic, false},
    {Metric::HostNetworkSent,
     "Network out",
     kTraffic,
     false,
     {},
     "Bytes sent. Loopback, bridges, bonds and container links are not counted."},
    {Metric::HostInfiniband, "InfiniBand", kTraffic, false},
});

// The quantities that `compare` or the table of model servers has under another name.
struct Alias {
  decltype(ChartInfo::quantity) quantity;
  std::string_view name;
  LoadFigure load = nullptr;
};

constexpr auto kAliases = std::to_array<Alias>({
    {Metric::ServerRunning, "running_requests", &ServerLoad::running},
    {Metric::ServerWaiting, "waiting_requests", &ServerLoad::waiting},
    {Metric::ServerKvUse, "kv_cache_ratio", &ServerLoad::kv_use},
    {&ServerLoad::tokens_per_second, "tokens_per_second", &ServerLoad::tokens_per_second},
    {&ServerLoad::first_token_seconds, "first_token_seconds", &ServerLoad::first_token_seconds},
    {&ServerLoad::token_gap_seconds, "token_gap_seconds", &ServerLoad::token_gap_seconds},
    {Metric::JobTokens, "tokens_per_second"},
    {Metric::JobSamples, "samples_per_second"},
    {Metric::JobSteps, "steps_per_second"},
});

const Alias* alias_of(const ChartInfo& chart) {
  const auto* alias = std::ranges::find(kAliases, chart.quantity, &Alias::quantity);
  return alias != kAliases.end() ? alias : nullptr;
}

}  // namespace

std::span<const ChartInfo> all_charts() { return kCharts; }

LoadFigure load_figure_of(const ChartInfo& chart) {
  const Alias* alias = alias_of(chart);
  return alias != nullptr ? alias->load : nullptr;
}

std::string_view figure_name(const ChartInfo& chart) {
  if (const Alias* alias = alias_of(chart)) return alias->name;
  const auto* metric = std::get_if<Metric>(&chart.quantity);
  return metric != nullptr ? info(*metric).name : "";
}

}  // namespace gpuwhy::view
