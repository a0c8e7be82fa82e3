#pragma once

#include <string>

#include "diagnose/account/usage.h"
#include "os/console.h"

namespace gpuwhy::view {

std::string usage_text(const diagnose::Usage& usage, const SourceInfo& source, const os::Display& display);

// With no row for the total, so that a column's sum is the whole.
std::string usage_csv(const diagnose::Usage& usage, const SourceInfo& source);

std::string usage_json(const diagnose::Usage& usage, const SourceInfo& source);

}  // namespace gpuwhy::view
