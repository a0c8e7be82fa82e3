// The state behind the library, and the gate that every exported function passes through.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string_view>

#include "abi.h"
#include "scenario.h"
#include "timeline.h"

namespace standin {

// What a call may look at. Valid only until the call's body returns.
struct Driver {
  Scenario scenario;
  double loaded = 0;  // when the counters were zero, in Unix seconds
  double now = 0;
  double clock_step = 0;
  int init_count = 0;

  [[nodiscard]] Timeline timeline(std::size_t index) const {
    return {scenario.gpus.at(index), index, loaded, now, clock_step};
  }
};

const Device* handle_of(std::size_t index);

// Runs `body` with the driver locked and up to date with the scenario file.
Status with_driver(const std::function<Status(Driver&)>& body);

// Logs the call and suffers its scripted faults. The driver is not locked while it stalls, so other
// threads carry on.
Status enter(std::string_view function, std::optional<std::size_t> gpu = std::nullopt);

// Each of these enters `function`, makes the checks that NVML makes, and then runs `body`.
Status system_call(std::string_view function, const std::function<Status(Driver&)>& body);
Status device_call(std::string_view function, const Device* device, const std::function<Status(const Timeline&)>& body);

}  // namespace standin
