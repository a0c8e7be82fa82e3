#pragma once

#include <string>

#include "model/entity.h"

// The commands that advice names, each in the terms of the GPU's own vendor.
namespace gpuwhy::view {

std::string command_to_list_kernels(const Entity& gpu);
std::string command_to_find_memory_bound_kernels(const Entity& gpu);
std::string command_to_set_power_limit(const Entity& gpu, double watts);
std::string command_to_see_power_limits(const Entity& gpu);
std::string command_to_reset_clocks(const Entity& gpu);

// "a CUDA graph"
const char* graph_of_kernels(const Entity& gpu);

}  // namespace gpuwhy::view
