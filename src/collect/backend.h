#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/result.h"
#include "collect/call_mark.h"
#include "collect/focus.h"
#include "model/sample.h"
#include "os/clock.h"

namespace gpuwhy::collect {

// What a sampler process is started with.
struct SamplerSetup {
  os::Clock clock;
  Duration lookback{};  // how much of the driver's own history the first reading includes
  std::string host;     // this machine's name
  std::string sysroot;  // where proc/ and sys/ are; empty for this machine's
  Focus focus;
  std::vector<int> skip;  // GPUs, by index, that stopped an earlier sampler
  int first_index = 0;    // for this vendor's GPUs, which are numbered on from those of the vendors before it
};

// One vendor's GPUs. Back ends run only in the sampler process, and mark each driver call.
class GpuBackend {
 public:
  virtual ~GpuBackend() = default;

  // How many indexes its GPUs take, those that are skipped or denied included.
  virtual int count() const = 0;

  // Adds an observation, with no readings, for each GPU.
  virtual void list(Sample& sample) = 0;

  // Adds each GPU's readings since the last call, and its clients.
  virtual void read(Sample& sample) = 0;

  // Whether poll() may have a use before the next tick. If no backend says so, the sampler sleeps until then.
  virtual bool needs_polling() const = 0;

  // Called between ticks. Returns whether it has a use for being called again soon.
  virtual bool poll() = 0;
};

// Null if the machine has none of the vendor's GPUs. An error says why those that it has cannot be read.
using BackendFactory = Result<std::unique_ptr<GpuBackend>> (*)(const SamplerSetup&, CallMark&);

}  // namespace gpuwhy::collect
