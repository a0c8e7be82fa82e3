#pragma once

#include <memory>
#include <optional>
#include <string>

#include "collect/focus.h"
#include "collect/python/stack_options.h"
#include "collect/redfish/bmc_options.h"
#include "model/source.h"
#include "os/clock.h"

namespace gpuwhy::collect {

struct LiveOptions {
  Duration interval = 1s;
  std::optional<Duration> length;  // none: until wind_down() or a signal
  Duration lookback{};             // how much of the driver's own history to begin with
  std::string sysroot;
  std::string progress_file;   // that the job appends to
  int64_t progress_from = -1;  // byte of it to start at; -1 for its end
  std::string metrics_url;     // of a model server; sources/servers/ reads it
  std::string kubelet_socket;  // empty for the usual one
  std::string simulated_gpu;   // the file of a SimulatedDevice, which is then the only GPU
  BmcOptions bmc;
  Focus focus;
  StackOptions stacks;
  os::Clock clock;  // sources that are opened with the same options share a timeline

  // Not beside a server's metrics: each may count steps.
  bool reads_progress() const { return !progress_file.empty() && metrics_url.empty(); }
};

// This machine's GPUs and the jobs on them.
Result<std::unique_ptr<Source>> open_live(const LiveOptions& options);

}  // namespace gpuwhy::collect
