#include "collect/measured.h"

namespace gpuwhy::collect {

void add(Observation& observation, Metric metric, const Measured& measured, Time time, Duration span) {
  if (measured) {
    observation.add(metric, *measured, time, span);
  } else {
    observation.add_absent(metric, measured.error(), time);
  }
}

void add_unread(Observation& gpu, Absence why, Time time) {
  for (const Metric metric : {Metric::Utilization, Metric::MemoryUsed, Metric::Power, Metric::Temperature})
    gpu.add_absent(metric, why, time);
}

}  // namespace gpuwhy::collect
