#pragma once

#include <vector>

#include "diagnose/account/cost.h"
#include "diagnose/account/owner_tally.h"

namespace gpuwhy::diagnose {

// Each owner's part of all the GPUs, the largest first. Time, energy and money add up to the run's.
std::vector<OwnerPart> split_among_owners(const Run& run, const Prices& prices);

// What explain says of memory that cannot be traced, and of pods that leave their share of a GPU unused.
std::vector<std::string> notes_on_owners(const Run& run);

}  // namespace gpuwhy::diagnose
