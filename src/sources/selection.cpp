#include "sources/selection.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/safe_text.h"
#include "base/text.h"
#include "base/units.h"
#include "diagnose/account/owners.h"
#include "diagnose/thresholds.h"
#include "ingest/text/timestamp.h"
#include "model/history/sample_part.h"
#include "model/jobs/failure.h"
#include "model/jobs/owner_job.h"
#include "model/stats.h"

namespace gpuwhy::sources {
namespace {

constexpr double kLittleFree = 0.10;  // of the memory; with less, a job may fail for what others hold

bool is_named_by(const Entity& gpu, const std::string& name) {
  if (const auto index = parse_integer(name)) return gpu.index == *index;
  if (gpu_label(gpu) == "GPU " + name || (name.size() > 4 && gpu.parent.starts_with(name))) return true;
  return gpu.id == name || (name.size() > 4 && gpu.uuid.starts_with(name)) ||
         (!name.empty() && gpu.pci_address == normal_pci_address(name));
}

template <typename List, typename Item>
bool has(const List& list, const Item& item) {
  return std::ranges::find(list, item) != list.end();
}

bool is_named_by(const Owner& owner, const std::string& name) {
  // A Slurm job's number must not choose a container whose ID happens to start with it.
  const size_t shortest_prefix = parse_integer(name) ? 12 : 4;
  const bool by_id =
      name.size() >= shortest_prefix && (owner.container.starts_with(name) || owner.pod_uid.starts_with(name));
  const bool by_slurm = !owner.slurm_job.empty() &&
                        (name == owner.slurm_job || name == sprint("{}.{}", owner.slurm_job, owner.slurm_step));
  return by_id || by_slurm ||
         (!owner.pod.empty() && (name == owner.pod || name == sprint("{}/{}", owner.pod_namespace, owner.pod)));
}

// `known` is its job, where a metrics server knows more than the owner's names tell.
bool is_chosen_job(const Owner& owner, const Selection& selection, const JobKey& known = {}) {
  if (!selection.namespaces.empty() && !has(selection.namespaces, owner.pod_namespace)) return false;
  if (selection.jobs.empty()) return true;
  const JobKey job = known.as<JobKey::KubernetesJob>() != nullptr ? known : job_of(owner);
  const auto* pods = job.as<JobKey::KubernetesJob>();
  return std::ranges::any_of(selection.jobs, [&](const std::string& name) {
    return is_named_by(owner, name) ||
           (pods != nullptr && (name == pods->name || name == sprint("{}/{}", pods->pod_namespace, pods->name)));
  });
}

bool has_chosen_pid_and_user(const Entity& process, const Selection& selection) {
  const bool is_too_old = process.started && process.started < selection.descendants_since;
  const auto is_or_descends_from = [&](int pid) {
    return process.pid == pid || (!is_too_old && has(process.ancestors, pid));
  };
  return (selection.pids.empty() || std::ranges::any_of(selection.pids, is_or_descends_from)) &&
         (selection.users.empty() || has(selection.users, process.user));
}

// Null unless it was given to just one.
const Entity* only_allocation_of(const std::string& gpu, const Sample& sample) {
  const Entity* only = nullptr;
  for (const Observation& other : sample.observations) {
    if (other.entity->kind != EntityKind::Allocation || other.entity->gpu != gpu) continue;
    if (std::exchange(only, other.entity.get()) != nullptr) return nullptr;
  }
  return only;
}

// Memory is in whole GiB once it is large, so that the text seldom changes.
std::string describe_other(const Observation& client, const Observation* process) {
  const Entity& known = process != nullptr ? *process->entity : *client.entity;
  std::string text = diagnose::process_and_owner(known);
  if (const auto bytes = client.value(Metric::ClientMemory))
    text += " with " + (*bytes >= 4 * kGiB ? sprint("{:.0f} GiB", *bytes / kGiB) : human_bytes(*bytes));
  return text;
}

// A job that finds no room dies before it shows on any GPU.
std::vector<std::string> describe_full_gpus(const Sample& sample,
                                            const std::map<std::string, std::vector<std::string>>& others) {
  std::vector<std::string> notes;
  for (const auto& [id, holders] : others) {
    const Observation& gpu = *sample.find(id);
    if (!below(ratio(gpu.value(Metric::MemoryFree), gpu.value(Metric::MemoryTotal)), kLittleFree)) continue;
    notes.push_back(sprint("{} had only {} free. Its memory was held by {}.", gpu_label(*gpu.entity),
                           human_bytes(*gpu.value(Metric::MemoryFree)), shortened(listed(holders), 400)));
  }
  return notes;
}

// A GPU that a job was given and leaves empty is still the job's.
void keep_gpus_given_to(const Entity& process, const Entity& used, const Sample& sample, std::set<std::string>& given) {
  if (process.visible_gpus.empty()) return;
  for (const Observation& other : sample.observations) {
    if (other.entity->kind == EntityKind::Gpu && used.kind == EntityKind::Gpu && other.entity->vendor == used.vendor &&
        was_given_both(process, used, *other.entity))
      given.insert(other.entity->id);
  }
}

class SelectedSource final : public WrappedSource {
 public:
  SelectedSource(std::unique_ptr<Source> source, Selection selection, bool may_be_empty)
      : WrappedSource(std::move(source)), selection_(std::move(selection)), may_be_empty_(may_be_empty) {}

  std::vector<std::string> notes() const override {
    std::vector<std::string> notes = WrappedSource::notes();
    if (chosen_gpus_.empty()) notes.insert(notes.end(), full_gpus_.begin(), full_gpus_.end());
    return notes;
  }

  Result<std::optional<Sample>> next() override {
    while (true) {
      auto sample = WrappedSource::next();
      if (!sample) return sample;
      if (!*sample) return end();
      const Time start = (*sample)->time - (*sample)->span;
      if (!start_) start_ = start;
      const Time since = selection_.since ? resolve(*selection_.since) : Time::min();
      const Time until = selection_.until ? resolve(*selection_.until) : Time::max();
      // A tick goes by its end. A summary is long, so it is cut.
      if ((selection_.since || selection_.until) && is_summary(**sample)) {
        if (start > until) return end();
        carry_findings(**sample, since);
        *sample = part_within(std::move(**sample), since, until);
      } else if ((*sample)->time > until) {
        return end();
      }
      if (!*sample || (*sample)->time < since) continue;
      in_range_ = true;
      narrow(**sample);
      // A live machine's GPUs are all known at the first tick, so there is no use in waiting.
      if (!gpu_named_ && !all_gpus_.empty() && info().kind == SourceKind::Live) return end();
      return sample;
    }
  }

 private:
  Time resolve(const Moment& moment) const { return (moment.from_start ? *start_ : Time{}) + moment.offset; }
  bool by_pid_or_user() const { return !selection_.pids.empty() || !selection_.users.empty(); }
  bool by_process() const { return chooses_owners(selection_); }

  // A recording of a metrics server has each finding whole where it began, which may be before the range.
  void carry_findings(Sample& sample, Time since) {
    for (Observation& gpu : sample.observations) {
      if (!gpu.summary || gpu.summary->kind != Summary::Kind::Diagnosed) continue;
      if (sample.time <= since) {
        std::ranges::copy(gpu.summary->findings, std::back_inserter(earlier_findings_[gpu.entity->id]));
      } else if (const auto earlier = earlier_findings_.extract(gpu.entity->id)) {
        Summary summary = *gpu.summary;
        summary.findings.insert(summary.findings.begin(), earlier.mapped().begin(), earlier.mapped().end());
        gpu.summary = std::make_shared<const Summary>(std::move(summary));
      }
    }
  }

  bool is_chosen(const Owner& owner) const { return is_chosen_job(owner, selection_); }

  // A pod's GPUs are chosen with it, also those on which it runs nothing.
  void keep_allocations(const Sample& sample, const std::set<std::string>& named,
                        const std::vector<Owner>& chosen_owners, std::set<std::string>& kept) {
    for (const Observation& observation : sample.observations) {
      const Entity& allocation = *observation.entity;
      if (allocation.kind != EntityKind::Allocation || !named.contains(allocation.gpu)) continue;
      const bool of_a_chosen_process = std::ranges::any_of(
          chosen_owners, [&](const Owner& owner) { return diagnose::is_same_pod(owner, allocation.belongs_to); });
      const bool asked_for = !by_pid_or_user() && (is_chosen(allocation.belongs_to) || of_a_chosen_process);
      if (asked_for) chosen_gpus_.insert(allocation.gpu);
      if (asked_for || (of_a_chosen_process && chosen_gpus_.contains(allocation.gpu))) kept.insert(allocation.id);
    }
  }

  // Power, heat and faults are the whole GPU's.
  void keep_parents(const Sample& sample, const std::set<std::string>& named) {
    for (const Observation& device : sample.observations) {
      if (named.contains(device.entity->parent) && chosen_gpus_.contains(device.entity->id))
        chosen_gpus_.insert(device.entity->parent);
    }
  }

  bool is_chosen(const Entity& client, const Entity* process, const Sample& sample) const {
    // One that cannot be seen goes with the pod that has its GPU to itself.
    const Entity* placed = process != nullptr || (selection_.jobs.empty() && selection_.namespaces.empty())
                               ? process
                               : only_allocation_of(client.gpu, sample);
    return is_chosen(placed != nullptr ? placed->belongs_to : client.belongs_to) &&
           has_chosen_pid_and_user(process != nullptr ? *process : client, selection_);
  }

  // `processes` are the chosen ones on GPUs. A saved scrape or a metrics server tells of neither those nor PIDs.
  bool is_chosen_server(const Entity& server, const std::vector<const Entity*>& processes) const {
    const auto is_its_own = [&](const Entity* process) {
      return process->id == server.process || (server.pid && process->host == server.host &&
                                               (process->pid == server.pid || has(process->ancestors, *server.pid)));
    };
    if (by_process() && !server.process.empty()) return std::ranges::any_of(processes, is_its_own);
    if (server.gpus.empty()) return selection_.gpus.empty() && is_selected_owner(server, selection_);
    return (!by_process() && selection_.gpus.empty()) ||
           std::ranges::any_of(server.gpus, [&](const std::string& gpu) { return chosen_gpus_.contains(gpu); });
  }

  void keep_servers(const Sample& sample, const std::vector<const Entity*>& processes,
                    std::set<std::string>& kept) const {
    for (const Observation& any : sample.observations) {
      if (any.entity->kind == EntityKind::Server && is_chosen_server(*any.entity, processes))
        kept.insert(any.entity->id);
    }
  }

  void narrow(Sample& sample) {
    std::erase_if(sample.observations, [&](const Observation& any) {
      const bool is_elsewhere = any.entity->kind != EntityKind::Job && !is_selected_host(any.entity->host, selection_);
      if (is_elsewhere && other_hosts_.size() < 32) other_hosts_.insert(any.entity->host);
      return is_elsewhere;
    });
    std::set<std::string> named;
    for (const Observation& observation : sample.observations) {
      const Entity& gpu = *observation.entity;
      has_servers_ = has_servers_ || gpu.kind == EntityKind::Server;
      if (!is_device(gpu)) continue;
      if (all_gpus_.size() < 32) all_gpus_.insert(gpu.index ? std::to_string(*gpu.index) : gpu.id);
      if (selection_.gpus.empty() ||
          std::ranges::any_of(selection_.gpus, [&](const std::string& name) { return is_named_by(gpu, name); }))
        named.insert(gpu.id);
    }
    gpu_named_ = gpu_named_ || !named.empty();
    if (!by_process()) chosen_gpus_.insert(named.begin(), named.end());

    std::set<std::string> occupied;
    std::set<std::string> given;
    std::map<std::string, std::vector<std::string>> others;
    std::set<std::string> kept;  // clients, GPU processes, cgroups, allocations and servers
    std::vector<Owner> chosen_owners;
    std::vector<const Entity*> chosen_processes;
    for (const Observation& observation : sample.observations) {
      const Entity& client = *observation.entity;
      if (client.kind != EntityKind::Client || !named.contains(client.gpu)) continue;
      const Observation* process = client.process.empty() ? nullptr : sample.find(client.process);
      occupied.insert(client.gpu);
      if (!is_chosen(client, process != nullptr ? process->entity.get() : nullptr, sample)) {
        others[client.gpu].push_back(describe_other(observation, process));
        continue;
      }
      if (process != nullptr) keep_gpus_given_to(*process->entity, *sample.find(client.gpu)->entity, sample, given);
      chosen_gpus_.insert(client.gpu);
      kept.insert(client.id);
      if (process == nullptr) continue;
      kept.insert({process->entity->id, process->entity->cgroup});
      if (by_process() && process->entity->pid) chosen_pids_.emplace(client.gpu, *process->entity->pid);
      chosen_owners.push_back(process->entity->belongs_to);
      chosen_processes.push_back(process->entity.get());
    }
    keep_allocations(sample, named, chosen_owners, kept);
    keep_parents(sample, named);
    keep_servers(sample, chosen_processes, kept);
    if (chosen_gpus_.empty()) full_gpus_ = describe_full_gpus(sample, others);
    std::erase_if(sample.observations, [&](const Observation& observation) {
      const Entity& entity = *observation.entity;
      const bool left_empty = given.contains(entity.id) && named.contains(entity.id) && !occupied.contains(entity.id);
      if (entity.kind == EntityKind::Sensor) return false;
      if (is_device(entity)) return !chosen_gpus_.contains(entity.id) && !left_empty;
      return entity.kind != EntityKind::Host && entity.kind != EntityKind::Job &&
             !kept.contains(entity.kind == EntityKind::Process ? entity.owner : entity.id);
    });
    for (const std::string& gpu : chosen_gpus_) {
      const std::string text = shortened(listed(others[gpu]), 400);
      if (std::exchange(others_told_[gpu], text) != text)
        sample.events.push_back({.kind = EventKind::OthersOnGpu, .time = sample.time, .entity = gpu, .text = text});
    }
    // A driver that fails before any of the job's processes could be seen may have failed on the job's GPU.
    const bool unsure = by_process() && chosen_gpus_.empty();
    std::erase_if(sample.events, [&](const Event& event) {
      const bool driver_fault = event.kind == EventKind::DriverStalled || event.kind == EventKind::DriverCrashed;
      if (event.entity.empty()) return false;
      return chosen_gpus_.contains(event.entity) ? is_the_end_of_another(event) : !(driver_fault && unsure);
    });
  }

  // A process has left the samples by the time of its last event.
  bool is_the_end_of_another(const Event& event) const {
    const auto end = by_process() ? failure_of(event) : std::nullopt;
    return end && end->pid && !chosen_pids_.contains({event.entity, *end->pid});
  }

  Result<std::optional<Sample>> end() const {
    if (!may_be_empty_ && all_gpus_.empty() && !has_servers_ && !other_hosts_.empty()) {
      return fail("--host matches no machine of {}, which has: {}", info().name,
                  join({other_hosts_.begin(), other_hosts_.end()}, ", "));
    }
    if (may_be_empty_ || !start_ || !chosen_gpus_.empty() || (in_range_ && all_gpus_.empty())) return std::nullopt;
    const SourceInfo source = info();
    if (!in_range_)
      return fail("{} has no readings in that time; it starts at {}", source.name,
                  describe_time(*start_, source.time_base));
    if (!gpu_named_)
      return fail("--gpu matches no GPU of {}, which has: {}", source.name,
                  join({all_gpus_.begin(), all_gpus_.end()}, ", "));
    if (!by_pid_or_user())
      return fail(
          "{} matches nothing that was on a GPU of {}. --job takes a Slurm job or step (4711, 4711.0), a pod (NAME or "
          "NAMESPACE/NAME) or a container's ID; 'gpuwhy status' shows them",
          selection_.jobs.empty() ? "--namespace" : "--job", source.name);
    return fail("no process that matches {} was seen on a GPU of {}", selection_.pids.empty() ? "--user" : "--pid",
                source.name);
  }

  Selection selection_;
  bool may_be_empty_;
  std::optional<Time> start_;
  bool in_range_ = false;
  bool gpu_named_ = false;
  bool has_servers_ = false;  // on the chosen machines
  std::set<std::string> other_hosts_;
  std::set<std::string> all_gpus_;
  std::set<std::string> chosen_gpus_;
  std::set<std::pair<std::string, int>> chosen_pids_;  // with their GPUs
  std::vector<std::string> full_gpus_;
  std::map<std::string, std::string> others_told_;
  std::map<std::string, std::vector<KeptFinding>> earlier_findings_;  // by GPU
};

}  // namespace

Result<Moment> parse_moment(std::string_view text, Time now) {
  const bool from_start = text.starts_with('+');
  ingest::TimestampParser timestamps;
  for (const std::string& date : {std::string(text), sprint("{} 00:00", text)}) {
    if (const auto stamp = timestamps.parse(date)) return Moment{stamp->time.time_since_epoch()};
  }
  const auto duration = parse_duration(text.substr(from_start ? 1 : 0));
  if (!duration)
    return fail_usage(
        "'{}' is not a time; write it as '2026-03-01 14:00', as 2h for two hours ago, or as +10m for ten minutes after "
        "the start",
        text);
  return from_start ? Moment{*duration, true} : Moment{(now - *duration).time_since_epoch()};
}

bool names_device(const std::string& name, const Entity& device) { return is_named_by(device, name); }

bool chooses_owners(const Selection& selection) {
  return !selection.pids.empty() || !selection.users.empty() || !selection.jobs.empty() ||
         !selection.namespaces.empty();
}

bool is_selected_host(const std::string& host, const Selection& selection) {
  return selection.hosts.empty() || std::ranges::any_of(selection.hosts, [&](const std::string& name) {
           return name.ends_with('*') ? host.starts_with(name.substr(0, name.size() - 1))
                                      : host == name || host.starts_with(name + '.');
         });
}

bool is_selected_owner(const Entity& who, const Selection& selection) {
  return is_chosen_job(who.belongs_to, selection, who.job) && has_chosen_pid_and_user(who, selection);
}

std::unique_ptr<Source> select(std::unique_ptr<Source> source, Selection selection, bool may_be_empty) {
  const bool everything = selection.gpus.empty() && !chooses_owners(selection) && selection.hosts.empty() &&
                          !selection.since && !selection.until;
  if (everything) return source;
  return std::make_unique<SelectedSource>(std::move(source), std::move(selection), may_be_empty);
}

}  // namespace gpuwhy::sources
