#pragma once

#include <vector>

#include "diagnose/window/entity_index.h"

namespace gpuwhy::diagnose {

// The data-loader workers among the processes of `tree`, whose root is `main`.
std::vector<const EntityStats*> find_loaders(const EntityStats& main, std::span<const EntityIndex::Entry> tree);

// Adds the signals of how many they are, when they start, and what they do.
void add_loader_evidence(GpuWindow& gpu, const EntityStats& main, const std::vector<const EntityStats*>& loaders);

// The share of the window that a process's rates cover: one that lived for half of it counts as half.
double presence_of(const EntityStats& process, const EntityStats& main);

}  // namespace gpuwhy::diagnose
