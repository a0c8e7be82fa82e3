#pragma once

#include "publish/alerts/alert.h"
#include "publish/metrics/family_set.h"
#include "publish/publication.h"

// The gpuwhy_* metrics of docs/operators/serve.md. Their names and labels are a public contract.
namespace gpuwhy::publish {

void add_gpu_families(FamilySet& families, const diagnose::GpuStatus& gpu, const GpuTotals& totals);

// The readings of the host, the BMC's sensors, the job and the model servers.
bool is_of_the_machine(const Observation& observation);
void add_machine_families(FamilySet& families, const Sample& sample);

void add_finding_families(FamilySet& families, const Publication& publication, const std::vector<Alert>& firing);

}  // namespace gpuwhy::publish
