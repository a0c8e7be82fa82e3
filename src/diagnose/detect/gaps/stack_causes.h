#pragma once

#include "diagnose/profile/where.h"

namespace gpuwhy::diagnose {

// One cause's part of a GPU's gaps.
struct GapPart {
  FindingId id{};
  Cause cause = Cause::None;
  double share = 0;   // of their idle time
  StackTimes stacks;  // that are to blame; their idle times only weigh them against each other
};

// Whether its stacks cover enough of these `seconds` of gaps, and are those of a thread that has to do with the GPU.
bool stacks_show_the_gaps(const GpuWindow& episode, double seconds);

// In most of the idle time. A backward pass may also be asleep while another thread launches its kernels.
bool waits_for_peers(const Profile& profile);

// The causes with at least `least_share`, the largest first. That one also gets what the smaller ones have. Time in
// checkpoints and evaluations goes to none of them, and nor does waiting for peers or requests.
std::vector<GapPart> causes_in_stacks(const GpuWindow& episodes, const Profile& profile, double least_share);

// What the stacks of a part show besides their lines.
void add_stack_facts(const GapPart& part, const Profile& profile, Facts& facts);

}  // namespace gpuwhy::diagnose
