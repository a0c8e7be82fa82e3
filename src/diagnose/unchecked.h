#pragma once

#include <string_view>
#include <vector>

#include "diagnose/window/run.h"
#include "model/finding.h"

namespace gpuwhy::diagnose {

// A finding that the readings can neither show nor rule out.
struct Unchecked {
  FindingId id{};
  Evidence lacks = Evidence::None;
  bool lacks_time = false;

  bool operator==(const Unchecked&) const = default;
};

// In the catalogue's order. It goes by the GPUs that worked, if any did.
std::vector<Unchecked> unchecked_findings(const Run& run, const Findings& found);

// As in JSON: "power", "throttle-reasons", "time".
std::vector<std::string_view> needs_of(const Unchecked& unchecked);

}  // namespace gpuwhy::diagnose
