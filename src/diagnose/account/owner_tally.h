#pragma once

#include <map>
#include <string>
#include <vector>

#include "model/window.h"

namespace gpuwhy::diagnose {

enum class PartKind : uint8_t {
  Owner,
  Others,   // processes that cannot be seen, were not chosen, or are too many to keep apart
  Nobody,   // the GPU was free
  Unknown,  // the source does not tell
};

// What a stretch of a GPU's time was divided by.
enum class SplitBasis : uint8_t { Sole, Utilization, Memory, Equal, Allocation, Count };

std::string_view name_of(PartKind kind);
std::string_view name_of(SplitBasis basis);

// One owner's part of one or more GPUs.
struct OwnerPart {
  PartKind kind = PartKind::Owner;
  EntityPtr who;  // one of its processes, or else its allocation; null for the other kinds
  double seconds = 0;
  double joules = 0;
  std::optional<double> cost;
  std::array<double, static_cast<size_t>(SplitBasis::Count)> seconds_by_basis{};
  std::vector<EntityPtr> gpus;

  void add(const OwnerPart& other, double time_scale = 1, double energy_scale = 1);
};

// By a key that is the same for one owner on any GPU.
using OwnerParts = std::map<std::string, OwnerPart>;

OwnerPart& part_of_kind(OwnerParts& parts, PartKind kind);

// A Slurm job with all its steps, a pod with all its containers, a container, or else the ranks of one launch.
std::string owner_key(const Entity& who);

struct Portion {
  PartKind kind = PartKind::Owner;
  EntityPtr who;  // null for the other kinds
  double share = 1;
  std::optional<SplitBasis> basis;  // none where there is no process or allocation to go by
};

// Whose a window of one GPU was. The shares add up to 1, and one owner may have several.
std::vector<Portion> portions_of(const GpuWindow& window);

// The mean power, by the energy counter if there is one.
std::optional<double> watts_of(const GpuWindow& window);

// Divides each window of one GPU among those who used it, in bounded memory. The parts add up to the whole.
class OwnerTally {
 public:
  void add(const GpuWindow& window);
  OwnerParts parts() const;

 private:
  OwnerPart& part_of(const Portion& portion);

  OwnerParts parts_;
  OwnerPart unknown_{.kind = PartKind::Unknown};
};

}  // namespace gpuwhy::diagnose
