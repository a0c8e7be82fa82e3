// What the stand-in needs from the machine it runs on.
#pragma once

#include <cstdint>
#include <string>

namespace standin {

// A GPU's life goes on evenly when someone sets the clock. Only its timestamps follow, by this many whole seconds.
double unix_seconds();
double clock_step_seconds();

void sleep_seconds(double seconds);

// False for a zombie too: the driver releases a process's GPU context before its parent reaps it.
bool is_running(std::uint32_t pid);

bool is_exported_function(const std::string& name);

// Ends the process. An NVML error code would not do: a collector is built to survive those, so a
// broken test would pass.
[[noreturn]] void fail_test_setup(const std::string& message);

[[noreturn]] void crash_without_core();

}  // namespace standin
