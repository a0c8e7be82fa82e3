#pragma once

#include <string>

#include "machine/doctor/doctor.h"
#include "machine/pick/pick.h"
#include "model/hardware/topology.h"

// The JSON of the commands about the machine, and not about a job. See docs/reference/json.md.
namespace gpuwhy::view {

std::string topology_json(const Topology& topology);
std::string pick_json(const machine::Pick& pick);
std::string doctor_json(const machine::CheckResults& results);

}  // namespace gpuwhy::view
