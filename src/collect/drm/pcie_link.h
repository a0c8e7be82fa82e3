#pragma once

#include "collect/drm/cards.h"
#include "collect/drm/sysfs.h"

namespace gpuwhy::collect::drm {

struct PcieLink {
  Measured generation = absent();
  Measured lanes = absent();
  Measured generation_max = absent();  // that both the card and its slot can do
  Measured lanes_max = absent();
};

// Recent cards have a PCIe switch of their own, and the GPU's files describe only the link behind it. The link to the
// slot is that switch's. Nothing if the card shows no switch, as in a virtual machine.
std::optional<PcieLink> link_of_switch(const Card& card, const Sysfs& device);
PcieLink link_of_gpu(const Card& card, const Sysfs& device);

Measured pcie_generation(double gigatransfers);
void add_link(Observation& gpu, const PcieLink& link, Time time);

}  // namespace gpuwhy::collect::drm
