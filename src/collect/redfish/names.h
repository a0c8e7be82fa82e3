#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "model/metric.h"

// What a BMC's names say. Its PhysicalContext is not enough: a DGX gives "Intake" for all 120 of its thermometers.
namespace gpuwhy::collect::redfish {

// The BMC's number in "HGX_GPU_SXM_3", "OAM_3" or "GPU3". It is not the driver's index.
std::optional<int> gpu_number(std::string_view name);

// What a GPU's sensor of that name measures, if it is the core's temperature, its headroom or the module's power.
std::optional<Metric> gpu_metric_named(std::string_view sensor);

// The machine's own inlet, and not that of a board or a supply within it.
bool names_the_inlet(std::string_view name);

bool names_a_headroom(std::string_view name);

// A tachometer, and not the duty cycle that was commanded.
bool names_a_fan(std::string_view name);

// The draw of a whole machine or tray.
bool names_total_power(std::string_view name);

}  // namespace gpuwhy::collect::redfish
