#pragma once

#include "diagnose/window/entity_stats.h"

namespace gpuwhy::diagnose {

// The clients and allocations of each GPU, the tree of each GPU process, and each host itself, so that no GPU has to
// look through all the entities.
using Surroundings = std::multimap<std::string_view, const EntityStats*>;
Surroundings surroundings_in(const EntityStatsById& entities);

// Fills in a GPU's tenants and allocations, and what the host says about the main one.
void add_host_evidence(GpuWindow& gpu, const EntityStatsById& entities, const Surroundings& surroundings);

// One rank writes a checkpoint while all stall, so each GPU gets its whole job's writes. Needs their states.
void add_job_writes(Window& window);

// Compute before graphics, then the busiest, then the largest.
void sort_tenants(std::vector<Tenant>& tenants);

}  // namespace gpuwhy::diagnose
