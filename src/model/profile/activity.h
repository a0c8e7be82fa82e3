#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace gpuwhy::inline model {

// What a thread is doing. Only the names are stored, so the numbers may change.
enum class Activity : uint8_t {
  OwnCode,
  Data,
  ForwardBackward,
  Optimizer,
  GpuWait,
  Collective,
  Checkpoint,
  Logging,
  Compile,
  Import,
  Gc,
  Validation,
  Count
};

// A finer distinction within an activity, where the cure differs.
enum class Step : uint8_t {
  None,
  WaitForWorkers,
  StartWorkers,  // or stop them
  Fetch,         // a DataLoader runs the data set's code in this thread
  Read,          // data or weights, with no DataLoader
  CopyToGpu,     // which first waits for the GPU's queue to drain
  WaitForTask,   // in the user's code, for a future or a pool
  WaitForItem,   // on a queue, or in an event loop: for its own data, or for a request
};

std::string_view name_of(Activity activity);
std::optional<Activity> activity_named(std::string_view name);

}  // namespace gpuwhy::inline model
