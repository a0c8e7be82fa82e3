#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/sprint.h"

namespace gpuwhy::inline base {

// FNV-1a, so that it is the same in every release and on every machine.
inline uint64_t stable_hash(std::string_view text) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const char c : text) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3;
  return hash;
}

inline uint64_t combined_hash(uint64_t hash, uint64_t more) {
  hash = (hash ^ more) * 0x9e3779b97f4a7c15;
  return hash ^ (hash >> 29);
}

// Sixteen hex digits that stand for a text in stored files.
inline std::string digest(std::string_view text) { return sprint("{:016x}", stable_hash(text)); }

}  // namespace gpuwhy::inline base
