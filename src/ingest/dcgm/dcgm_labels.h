#pragma once

#include <optional>
#include <span>

#include "ingest/prometheus/prometheus_text.h"
#include "model/entity.h"

namespace gpuwhy::ingest {

// What the labels of one of dcgm-exporter's series say.
struct DcgmLabels {
  Entity gpu;
  std::optional<Entity> instance;
  std::optional<Owner> owner;  // the pod or the Slurm job that was given the instance, or else the GPU
};

// Nothing if they name no GPU, as for a switch or a CPU.
std::optional<DcgmLabels> read_dcgm_labels(std::span<const PrometheusLabel> labels);

}  // namespace gpuwhy::ingest
