#pragma once

#include "diagnose/window/entity_index.h"

namespace gpuwhy::diagnose {

// Fills in a GPU's processes and allocations, and what the host says about the main one.
void add_host_evidence(GpuWindow& gpu, const EntityStatsById& entities, const EntityIndex& index);

// One rank writes a checkpoint while all stall, so each GPU gets its whole job's writes. Needs their states.
void add_job_writes(Window& window);

// Compute before graphics, then the busiest, then the largest.
void sort_processes(std::vector<GpuProcess>& processes);

}  // namespace gpuwhy::diagnose
