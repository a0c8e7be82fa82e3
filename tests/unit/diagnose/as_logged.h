#pragma once

#include "support.h"

namespace gpuwhy {

using Columns = std::vector<Metric>;

// What a tool's log of the simulated machine would show: these columns of its GPUs, and nothing of the job or the host.
inline diagnose::Diagnosis diagnosis_of_log(const sources::Simulation& simulation, const Columns& columns,
                                            const std::string& product = "NVIDIA H100 80GB HBM3") {
  diagnose::Engine engine(TimeBase::Utc);
  for (Sample& sample : drain(*sources::simulate("test", simulation))) {
    std::erase_if(sample.observations, [](const Observation& one) { return one.entity->kind != EntityKind::Gpu; });
    for (Observation& gpu : sample.observations) {
      Entity entity = *gpu.entity;
      entity.name = product;
      gpu.entity = share(std::move(entity));
      std::erase_if(gpu.readings, [&](const Reading& one) { return std::ranges::count(columns, one.metric) == 0; });
    }
    engine.add(sample);
  }
  return engine.finish();
}

// "problem: hang", or "healthy"
inline std::string answer(const diagnose::Diagnosis& diagnosis) {
  const std::string findings = verdict(diagnosis);
  return std::string(name_of(diagnosis.assessment.overall.verdict)) + (findings.empty() ? "" : ": " + findings);
}

inline void spin(sources::SimulatedGpu& gpu, double watts = 140) {
  gpu.kernels = {.sm = 0.12, .tensor = 0, .fp32 = 0, .dram = 0, .memory_busy = 0, .watts = watts};
}

}  // namespace gpuwhy
