#pragma once

#include <vector>

#include "base/json_writer.h"
#include "model/entity.h"
#include "model/source.h"

// What all our JSON has in common.
namespace gpuwhy::view {

inline constexpr int kJsonSchema = 1;

Json ids_json(const std::vector<EntityPtr>& gpus);

// Objects, to which callers add members of their own.
Json source_json(const SourceInfo& source);
Json identity_json(const Entity& gpu);

}  // namespace gpuwhy::view
