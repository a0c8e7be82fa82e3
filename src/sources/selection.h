#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "model/source.h"

namespace gpuwhy::sources {

// A moment: on the source's own timeline, or counted from its start.
struct Moment {
  Duration offset{};
  bool from_start = false;
};

// "2026-03-01 14:00", "2h" (ago), or "+10m" (after the start).
Result<Moment> parse_moment(std::string_view text, Time now);

// The part of a source to look at. Empty lists choose everything.
struct Selection {
  std::vector<std::string> gpus;  // index, UUID (or its start) or PCI address
  std::vector<int> pids;          // with their descendants
  std::vector<std::string> users;
  std::vector<std::string> jobs;  // a Slurm job or step, a pod or a container
  std::optional<Moment> since;
  std::optional<Moment> until;
  std::vector<std::string> hosts;  // a name, with or without its domain, or its start and a *
  std::vector<std::string> namespaces;
  std::optional<Time> descendants_since;  // of `pids`: those that started earlier are left out
};

// Whether `name`, one of Selection::gpus, chooses this GPU or MIG instance.
bool names_device(const std::string& name, const Entity& device);

bool chooses_owners(const Selection& selection);
bool is_selected_host(const std::string& host, const Selection& selection);

// Whether it passes the selection's users, jobs and PIDs. `who` is a process or an allocation.
bool is_selected_owner(const Entity& who, const Selection& selection);

// Choosing processes also chooses the GPUs that they use, from the moment they first do. If nothing was chosen, the
// stream ends in an error that says so, unless `may_be_empty`.
std::unique_ptr<Source> select(std::unique_ptr<Source> source, Selection selection, bool may_be_empty = false);

}  // namespace gpuwhy::sources
