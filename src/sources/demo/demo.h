#pragma once

#include <span>
#include <string_view>

#include "sources/demo/simulation.h"

namespace gpuwhy::sources {

inline constexpr std::string_view kDemoPrefix = "demo:";

// Named after the finding or the cause that it shows. It says what the machine does, never what the verdict is.
struct DemoScenario {
  std::string_view name;
  int gpus;
  int seconds;
  void (*script)(SimulatedGpu& gpu, int index, int second);
  std::optional<int> exit_status;      // as under `run`
  double usual_tokens_per_second = 0;  // in earlier runs
  void (*chassis)(SimulatedChassis& chassis, int second) = nullptr;
};

std::span<const DemoScenario> demo_scenarios();

// An unknown name gets the list.
Result<std::unique_ptr<Source>> open_demo(std::string_view name);

}  // namespace gpuwhy::sources
