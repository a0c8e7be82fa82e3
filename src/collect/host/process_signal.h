#pragma once

#include <string_view>

#include "base/result.h"
#include "model/entity.h"

namespace gpuwhy::collect {

// Sends the signal named as "TERM" to exactly this process of this machine: never to a later one with its PID, nor to
// one that only shares the number that the driver gave.
Result<> send_signal(const Entity& process, std::string_view signal);

}  // namespace gpuwhy::collect
