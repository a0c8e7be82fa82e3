#pragma once

#include <string>

#include "machine/doctor/doctor.h"
#include "os/console.h"

namespace gpuwhy::view {

// The verdict, and then each check with its cure.
std::string doctor_text(const machine::CheckResults& results, const os::Display& display);

// One line of plain text, short enough to be a scheduler's reason for draining the node.
std::string health_line(const machine::CheckResults& results);

}  // namespace gpuwhy::view
