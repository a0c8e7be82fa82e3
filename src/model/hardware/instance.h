#pragma once

#include <string>

#include "model/entity.h"

namespace gpuwhy::inline model {

// "MIG 1g.10gb", without its GPU's name in front.
inline std::string instance_profile(const Entity& instance) {
  const size_t at = instance.name.find("MIG ");
  return at == std::string::npos ? "MIG instance" : instance.name.substr(at);
}

// Its load shows only on its instances.
inline bool is_split(const Entity& gpu) { return gpu.detail("mig.mode.current") == "Enabled"; }

}  // namespace gpuwhy::inline model
