#pragma once

#include <string>
#include <vector>

#include "diagnose/resolve/summarize.h"
#include "view/text/table.h"

// A diagnosis of many machines is told by job and cause, since nobody reads a line for each of a thousand GPUs.
namespace gpuwhy::view {

inline constexpr size_t kMostGpusListed = 16;

size_t machine_count(const diagnose::Run& run);
bool is_fleet(const diagnose::Run& run);

// Whose a finding is: "slurm 4711", "job ml/train", or a process. Empty if that is not known.
std::string owner_of(const Finding& finding, const diagnose::Run& run);

// Where the GPU-hours and the money go, the most first.
Table loss_ranking(const diagnose::Diagnosis& diagnosis);

// Those that are told in full, in their rank: the first of each kind, and the worst of the rest.
std::vector<const Finding*> findings_to_show(const Findings& findings);

// "14 more findings: ..."; empty if there are none.
std::string more_findings_sentence(const Findings& findings);

Rows fleet_totals(const diagnose::Diagnosis& diagnosis);

// With only the few GPUs that the findings are most about.
diagnose::Run with_gpus_of_interest(const diagnose::Diagnosis& diagnosis);

}  // namespace gpuwhy::view
