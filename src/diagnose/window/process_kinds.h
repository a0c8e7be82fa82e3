#pragma once

#include "model/window.h"

// What a GPU's main process is, as far as that changes what its readings mean.
namespace gpuwhy::diagnose {

// Its gaps are a lack of requests, and its threads poll even then.
bool is_model_server(const GpuProcess& gpu_process);
bool runs_a_model_server(const GpuWindow& window);

// A model server or a notebook, whose pace is not its own.
bool works_on_request(const GpuProcess& gpu_process);

// Siblings under one launcher may be unrelated runs of a sweep. A rank number or NVLink traffic shows that they wait
// for each other.
bool is_surely_a_rank(const GpuWindow& window);

}  // namespace gpuwhy::diagnose
