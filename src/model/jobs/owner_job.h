#pragma once

#include <string>
#include <string_view>

#include "model/entity.h"

namespace gpuwhy::inline model {

// "train", for a pod that is named as one of a job's several: train-worker-3, or an indexed Job's train-3-x7k2p.
// Otherwise empty. A Deployment's or a StatefulSet's replicas do not wait for each other, so they are not one job.
std::string job_of_pod(std::string_view pod);

// "slurm 4711", "job ml/train" or "pod ml/notebook": the same for all of a job's GPUs, on whichever machine.
JobKey job_of(const Owner& owner);

// The same for a process or an allocation. Empty for a process that no scheduler or container runtime started.
JobKey scheduled_job_of(const Entity& who);

}  // namespace gpuwhy::inline model
