#include "machine/pick/pick.h"

#include <algorithm>
#include <limits>
#include <tuple>

#include "base/safe_text.h"
#include "base/text.h"
#include "base/units.h"
#include "model/gpu_models.h"

namespace gpuwhy::machine {
namespace {

// Every set of up to 16 GPUs is tried: 16 choose 8 is 12870. Beyond that, only the most promising are extended.
constexpr size_t kMostTriedInFull = 16;
constexpr size_t kSetsKeptInFull = 12870;
constexpr size_t kSetsKeptBeyond = 256;

struct GpuSet {
  std::vector<size_t> members;  // ascending, into the list of those that fit
  int occupied = 0;
  bool mixed_models = false;
  int second_choices = 0;
  int worst_link = std::numeric_limits<int>::max();  // which sets the pace of a collective
  int all_links = 0;
  double least_free_gib = std::numeric_limits<double>::infinity();  // whole, so that a few MiB decide nothing
  double load = 0;

  // The less, the better.
  auto cost() const {
    return std::tuple(occupied, mixed_models, second_choices, load, -worst_link, -all_links, -least_free_gib);
  }
};

class SetSearch {
 public:
  SetSearch(const std::vector<Candidate>& candidates, const Topology& topology) {
    for (size_t i = 0; i < candidates.size(); ++i) {
      if (!candidates[i].fitness.fits()) continue;
      positions_.push_back(i);
      fitting_.push_back(&candidates[i]);
    }
    for (const size_t one : positions_) {
      std::vector<int>& row = link_quality_.emplace_back();
      for (const size_t other : positions_)
        row.push_back(best_link(topology.gpus[one], topology.gpus[other]).quality());
    }
  }

  // Positions among the candidates; none if too few fit.
  std::vector<size_t> best(size_t count) const {
    if (count > fitting_.size()) return {};
    const size_t kept = fitting_.size() <= kMostTriedInFull ? kSetsKeptInFull : kSetsKeptBeyond;
    std::vector<GpuSet> sets(1);
    for (size_t wanted = count; wanted > 0; --wanted) {
      std::vector<GpuSet> larger;
      for (const GpuSet& set : sets) {
        for (size_t next = set.members.empty() ? 0 : set.members.back() + 1; next + wanted <= fitting_.size(); ++next)
          larger.push_back(with(set, next));
      }
      std::ranges::sort(larger, [](const GpuSet& one, const GpuSet& other) {
        return one.cost() != other.cost() ? one.cost() < other.cost() : one.members < other.members;
      });
      larger.resize(std::min(larger.size(), kept));
      sets = std::move(larger);
    }
    std::vector<size_t> best = sets.front().members;
    for (size_t& member : best) member = positions_[member];
    return best;
  }

 private:
  GpuSet with(GpuSet set, size_t next) const {
    const Candidate& added = *fitting_[next];
    for (const size_t member : set.members) {
      set.mixed_models = set.mixed_models || fitting_[member]->status.gpu->name != added.status.gpu->name;
      set.worst_link = std::min(set.worst_link, link_quality_[member][next]);
      set.all_links += link_quality_[member][next];
    }
    set.members.push_back(next);
    set.occupied += added.fitness.occupied ? 1 : 0;
    set.second_choices += added.fitness.second_choice ? 1 : 0;
    // In quarters, for the same reason as whole GiB.
    if (added.fitness.occupied) set.load += std::round(4 * added.status.value(Metric::Utilization).value_or(1));
    set.least_free_gib =
        std::min(set.least_free_gib, std::round(diagnose::free_memory(added.status).value_or(0) / kGiB));
    return set;
  }

  std::vector<size_t> positions_;
  std::vector<const Candidate*> fitting_;
  std::vector<std::vector<int>> link_quality_;
};

Result<> name_picked(Pick& pick, const std::vector<diagnose::GpuStatus>& gpus, const JobEnvironment& environment,
                     Naming naming) {
  const std::string doubt = numbering_doubt(gpus, environment);
  // Intel's GPUs and many of AMD's have no UUID, and older versions of HIP take none.
  const bool has_uuids = !environment.hip_visible && std::ranges::none_of(gpus, [](const diagnose::GpuStatus& status) {
    return status.gpu->uuid.empty();
  });
  const bool may_use_uuids =
      has_uuids || std::ranges::all_of(gpus, [](const diagnose::GpuStatus& status) { return is_nvidia(*status.gpu); });
  const bool by_uuid = naming == Naming::Uuid || (naming == Naming::Auto && !doubt.empty() && may_use_uuids);
  std::vector<std::string> names;
  for (size_t i = 0; i < pick.candidates.size(); ++i) {
    if (!pick.candidates[i].picked) continue;
    const Entity& gpu = *pick.candidates[i].status.gpu;
    // The value goes into a shell's variable, often unquoted.
    const bool usable = !gpu.uuid.empty() &&
                        std::ranges::all_of(gpu.uuid, [](char c) { return is_digit(c) || is_letter(c) || c == '-'; });
    if (by_uuid && !usable)
      return fail("{} has no UUID to name it by. --format index gives its number.", gpu_label(gpu));
    names.push_back(by_uuid ? gpu.uuid : std::to_string(job_number(gpus, i, environment)));
  }
  pick.value = join(names, ",");
  if (!by_uuid && !doubt.empty()) pick.warning = sprint("in a job, these numbers may mean other GPUs: {}.", doubt);
  return {};
}

}  // namespace

Result<Pick> pick_gpus(const std::vector<diagnose::GpuStatus>& gpus, const Topology& topology,
                       const JobEnvironment& environment, const PickRequest& request) {
  for (const std::string& name : request.among) {
    if (std::ranges::none_of(gpus, [&](const diagnose::GpuStatus& status) { return answers_to(*status.gpu, name); }))
      return fail("--gpu {} matches no GPU of this machine", name);
  }
  const auto allocated = allocated_gpus(gpus, environment);
  if (!allocated) return fail(allocated.error());

  Pick pick{.variable = variable_to_set(gpus, environment)};
  const bool by_variable = environment.visible || pick.variable != environment.variable;
  size_t possible = 0;
  size_t shareable = 0;
  for (size_t i = 0; i < gpus.size(); ++i) {
    const auto is_named = [&](const std::string& name) { return answers_to(*gpus[i].gpu, name); };
    Fitness fitness = judge_fitness(gpus[i], request.needs, gpus);
    if (const auto fault = request.standing_faults.find(gpus[i].gpu->id); fault != request.standing_faults.end())
      fitness = {"unhealthy: " + fault->second, true};
    // It must not stand in for a card that is busy, or whose driver has failed.
    if (is_integrated(*gpus[i].gpu) && request.among.empty())
      fitness = {"integrated, so it is picked only if --gpu names it", true};
    if (!request.among.empty() && std::ranges::none_of(request.among, is_named)) fitness = {"not in --gpu", true};
    if (!allocated->contains(i))
      fitness = {by_variable ? "not in " + pick.variable : "not given to this Slurm job", true};
    possible += fitness.lasting ? 0 : 1;
    shareable += !fitness.lasting && judge_fitness(gpus[i], {request.needs.free_bytes, true}, gpus).fits() ? 1 : 0;
    pick.candidates.push_back({gpus[i], std::move(fitness)});
  }
  pick.hopeless = possible < request.count;
  pick.sharing_would_do = shareable >= request.count;
  const std::vector<size_t> best = SetSearch(pick.candidates, topology).best(request.count);
  if (best.empty()) return pick;
  for (const size_t position : best) pick.candidates[position].picked = true;
  if (auto named = name_picked(pick, gpus, environment, request.naming); !named) return fail(named.error());
  return pick;
}

std::string explain_no_pick(const Pick& pick, const PickRequest& request) {
  const auto fitting = std::ranges::count_if(pick.candidates, [](const Candidate& one) { return one.fitness.fits(); });
  std::string text = fitting == 0 ? "no GPU fits"
                                  : sprint("{} GPUs are wanted, and only {} {}", request.count, fitting,
                                           fitting == 1 ? "fits" : "fit");
  for (const Candidate& candidate : pick.candidates) {
    text += sprint("\n  {}: {}", gpu_label(*candidate.status.gpu),
                   candidate.fitness.fits() ? "fits" : printable(candidate.fitness.refusal));
  }
  if (pick.sharing_would_do) text += "\n--share would also pick GPUs that are in use.";
  return text;
}

}  // namespace gpuwhy::machine
