#include "app/job_environment.h"

#include "os/environment.h"

namespace gpuwhy::app {

machine::JobEnvironment read_job_environment(std::string_view vendor) {
  machine::JobEnvironment environment{.variable = machine::visibility_variable(vendor),
                                      .bus_order = os::environment_variable("CUDA_DEVICE_ORDER") == "PCI_BUS_ID",
                                      .in_slurm_job = !os::environment_variable("SLURM_JOB_ID").empty(),
                                      .slurm_gpus = std::string(os::environment_variable("SLURM_STEP_GPUS"))};
  if (environment.slurm_gpus.empty()) environment.slurm_gpus = os::environment_variable("SLURM_JOB_GPUS");
  environment.visible = os::environment_variable_if_set(environment.variable.c_str());
  environment.hip_visible = os::environment_variable_if_set("HIP_VISIBLE_DEVICES");
  return environment;
}

}  // namespace gpuwhy::app
